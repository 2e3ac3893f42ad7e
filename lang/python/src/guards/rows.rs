//! Assertions on what a case left in the database.

use ecg_evidence::{Access, Expect, Name, Query, Rows, Subject, Value};

use super::Script;
use super::writer::{Code, Form, Writer};
use super::{literal, words};

/// A table that facts are about, and the query that gives the case's own rows of it.
pub struct Watched<'a> {
    rows: &'a Rows,
    query: String,
}

impl Writer<'_> {
    /// Comes before the first step, so that rows which a migration inserted can be left out.
    pub fn watch_rows<'a>(&mut self, script: Script<'a>) -> Vec<Watched<'a>> {
        let asserted =
            script.observation.rows.iter().filter(|rows| !script.about(Subject::Rows(rows.model)).is_empty());
        let watch = |rows: &'a Rows| {
            let mut query = self.imports.symbol(rows.query.source);
            if rows.query.seeded {
                let keys = Code::call("list", &format!("{query}.values_list(\"pk\", flat=True)"));
                let name = format!("existing_{}_ids", words::row(rows));
                query += &format!(".exclude(pk__in={})", self.assign(&keys, &name).text);
            }
            Watched { rows, query }
        };
        asserted.map(watch).collect()
    }

    pub fn assert_rows(&mut self, script: Script, watched: &[Watched]) {
        for Watched { rows, query } in watched {
            let name = format!("{}_rows", words::row(rows));
            let (mut columns, mut count) = (Vec::new(), None);
            let is_stored = rows.query.library == super::alchemy::LIBRARY;
            for (path, expect) in script.about(Subject::Rows(rows.model)) {
                match (path, expect) {
                    ([Access::Attribute(field)], Expect::Equal(Value::List(values))) => columns.push((*field, values)),
                    ([Access::Attribute(field)], _) if is_stored => {
                        let stored = self.stored(rows.model, &[*field]).text;
                        let column = format!("[row[{}] for row in {stored}]", literal::text(field, false));
                        self.assert_facts(Code::new(Form::Atom, column), false, &name, &name, &[(&[], expect)]);
                    }
                    ([Access::Attribute(field)], _) => {
                        let column = format!("{query}.values_list({}, flat=True)", literal::text(field, false));
                        self.assert_facts(Code::new(Form::Call, column), false, &name, &name, &[(&[], expect)]);
                    }
                    _ => count = Some(expect),
                }
            }
            if let Some((_, first)) = columns.first() {
                let row = |at: usize| {
                    Value::Map(
                        columns.iter().map(|(name, all)| (Value::text(name.as_str()), all[at].clone())).collect(),
                    )
                };
                let expect = Expect::Equal(Value::List((0..first.len()).map(row).collect()));
                let fields: Vec<Name> = columns.iter().map(|column| column.0).collect();
                let column = format!("expected_{name}");
                if is_stored {
                    let stored = self.stored(rows.model, &fields);
                    self.assert_facts(stored, false, &name, &column, &[(&[], &expect)]);
                    continue;
                }
                let mut values = Code::new(Form::Call, selection(query, &rows.query, &fields));
                // The query gets a line of its own where the formatter would tear the assertion apart.
                if values.text.len() + "assert list() == expected".len() > self.room {
                    values = self.assign(&values, &name);
                }
                self.assert_facts(Code::call("list", &values.text), false, &name, &column, &[(&[], &expect)]);
            } else if let Some(expect) = count {
                let counted = if is_stored {
                    Code::call("len", &self.stored(rows.model, &[]).text)
                } else {
                    Code::call(&format!("{query}.count"), "")
                };
                self.assert_facts(counted, false, "count", "expected_count", &[(&[], expect)]);
            }
        }
    }
}

fn selection(query: &str, terms: &Query, fields: &[Name]) -> String {
    let listed = |names: &[Name]| names.iter().map(|name| literal::text(name, false)).collect::<Vec<_>>().join(", ");
    format!("{query}.order_by({}).values({})", listed(&terms.order), listed(fields))
}
