//! Arrays and tables in assertions, by their libraries' own testing functions, which suit any runner.

use ecg_evidence::{Element, Table, TableForm, Value};

use super::writer::{Code, Writer};

impl Writer<'_> {
    pub fn assert_table(&mut self, actual: &Code, expected: &Value, table: &Table) {
        if let (TableForm::Scalar, [only]) = (&table.form, expected.children().as_slice()) {
            let cell = self.verbatim(|writer| writer.value(only, "expected"));
            return self.lines.push(format!("assert {}.item() is {}", actual.tight(), cell.text));
        }
        let actual = self.bind(actual.clone(), "result");
        let expected = self.value(&rounded(expected), "expected");
        let expected = self.assign(&expected, "expected");
        self.assert_same_table(&actual, &expected, table);
    }

    /// `like` is what either of them held when it was observed.
    pub fn assert_same_table(&mut self, actual: &Code, expected: &Code, like: &Table) {
        let mut arguments = vec![actual.text.as_str(), &expected.text];
        let has_floats = like.columns.iter().any(|it| it.element == Element::Float);
        let function = match like.form {
            TableForm::Frame => "pandas:testing.assert_frame_equal",
            TableForm::Series => "pandas:testing.assert_series_equal",
            TableForm::Labels => "pandas:testing.assert_index_equal",
            _ if has_floats => "numpy:testing.assert_allclose",
            _ => "numpy:testing.assert_array_equal",
        };
        let is_labelled = matches!(like.form, TableForm::Frame | TableForm::Series);
        let options = [
            (like.form == TableForm::Labels && has_floats, "check_exact=False"),
            (function.ends_with("allclose"), "rtol=1e-6, atol=1e-12"),
            // What is not observed is not asserted.
            (
                is_labelled && like.labels.iter().any(|it| it.element == Element::Moment || it.storage.is_some()),
                "check_freq=False",
            ),
            (like.parts().any(|it| it.storage.as_deref() == Some("category")), "check_categorical=False"),
            (like.form == TableForm::Frame && like.columns.is_empty(), "check_column_type=False"),
        ];
        arguments.extend(options.iter().filter(|(applies, _)| *applies).map(|(_, option)| *option));
        let function = self.imports.symbol(function.into());
        self.lines.push(format!("{function}({})", arguments.join(", ")));
        // numpy would stretch one to fit the other, and `strict` is too new to count on.
        if matches!(like.form, TableForm::Array(_)) {
            let [actual, expected] = [actual, expected].map(|it| format!("({0}.shape, {0}.dtype.kind)", it.tight()));
            self.lines.push(format!("assert {actual} == {expected}"));
        }
    }
}

/// Without the digits that the assertion's tolerance ignores.
fn rounded(table: &Value) -> Value {
    let mut table = table.clone();
    let Value::Table(inner) = &mut table else { return table };
    for cell in inner.columns.iter_mut().flat_map(|it| &mut it.cells) {
        if let Value::Float(number) = cell {
            number.0 = format!("{:.7e}", number.0).parse().unwrap_or(number.0);
        }
    }
    table
}
