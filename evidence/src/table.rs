//! Arrays and tables: cells in typed columns. An array is one column that is folded into dimensions.

use serde::{Deserialize, Serialize};

use crate::{Name, Value, alike};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Table {
    pub form: TableForm,
    /// All of one length. Only a frame has other than one.
    pub columns: Vec<Column>,
    /// What the rows are called. With none they are numbered from 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Column>,
    /// What the names of a frame's columns stand for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TableForm {
    /// The size of each dimension after the first, whose size follows from the number of cells.
    Array(Vec<usize>),
    /// A single cell with an array's type.
    Scalar,
    Series,
    Frame,
    /// The labels of some table's rows, by themselves.
    Labels,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub name: Value,
    pub element: Element,
    /// The language's name for how the cells are stored, unless that is the usual way for the element.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Name>,
    /// A missing value is `Null`.
    pub cells: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    Bool,
    Int,
    Float,
    Text,
    /// A date, perhaps with a time, as ISO 8601 text.
    Moment,
    Mixed,
}

/// The tables that a parameter takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableShape {
    /// An array's dimension of 0 may have any size.
    pub form: TableForm,
    /// Whether an array may have any number of dimensions.
    pub any_rank: bool,
    pub columns: Vec<ColumnShape>,
    pub labels: Option<Element>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ColumnShape {
    pub name: Value,
    pub element: Option<Element>,
    /// Whether a hint, a real call or a use that allows nothing else gives the element.
    pub firm: bool,
    pub storage: Option<Name>,
    /// Cells that the code or a real call names.
    pub values: Vec<Value>,
}

impl Element {
    /// The element of a column that would hold this cell.
    pub fn of(cell: &Value) -> Option<Self> {
        match cell {
            Value::Bool(_) => Some(Self::Bool),
            Value::Int(_) => Some(Self::Int),
            Value::Float(_) => Some(Self::Float),
            Value::Text(text) if Self::Moment.holds(cell) && !text.is_empty() => Some(Self::Moment),
            Value::Text(_) => Some(Self::Text),
            _ => None,
        }
    }

    pub fn holds(self, cell: &Value) -> bool {
        match (self, cell) {
            (Self::Moment, Value::Text(text)) => {
                let fits = |(letter, mask): (u8, u8)| letter == mask || mask == b'0' && letter.is_ascii_digit();
                [10, 19].contains(&text.len()) && text.bytes().zip(*b"0000-00-00 00:00:00").all(fits)
            }
            (Self::Bool, Value::Bool(_))
            | (Self::Int, Value::Int(_))
            | (Self::Float, Value::Float(_) | Value::Null)
            | (Self::Text, Value::Text(_) | Value::Null)
            | (Self::Moment, Value::Null)
            | (Self::Mixed, _) => true,
            _ => false,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Float)
    }
}

impl Column {
    pub fn new(name: Value, element: Element, cells: Vec<Value>) -> Self {
        Self { name, element, storage: None, cells }
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.name, self.element, self.storage) == (&other.name, other.element, other.storage)
            && self.cells.len() == other.cells.len()
            && self.cells.iter().zip(&other.cells).all(|(a, b)| alike(a, b))
    }
}

impl Table {
    pub fn new(form: TableForm, columns: Vec<Column>) -> Self {
        Self { form, columns, labels: Vec::new(), heading: None }
    }

    /// The columns, then the labels.
    pub fn parts(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().chain(&self.labels)
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut Column> {
        self.columns.iter_mut().chain(&mut self.labels)
    }

    /// How many cells of a column make one row.
    pub fn stride(&self) -> usize {
        if let TableForm::Array(inner) = &self.form { inner.iter().product::<usize>().max(1) } else { 1 }
    }

    pub fn rows(&self) -> usize {
        self.parts().next().map_or(0, |column| column.cells.len() / self.stride())
    }

    /// The table of these rows, in this order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let (mut table, stride) = (self.clone(), self.stride());
        for part in table.parts_mut() {
            part.cells = rows.iter().flat_map(|row| &part.cells[row * stride..][..stride]).cloned().collect();
        }
        table
    }

    /// One column of a frame, as a series.
    pub fn column(&self, name: &Value) -> Option<Self> {
        let column = self.columns.iter().find(|it| it.name == *name).filter(|_| self.form == TableForm::Frame)?;
        Some(Self { labels: self.labels.clone(), ..Self::new(TableForm::Series, vec![column.clone()]) })
    }

    /// Whether each cell is of its column's element.
    pub fn is_sound(&self) -> bool {
        let holds =
            |part: &Column, cell: &Value| part.element.holds(cell) || part.storage.is_some() && *cell == Value::Null;
        self.parts().all(|part| part.cells.iter().all(|cell| holds(part, cell)))
    }

    /// The same form, names, types and labels, and cells that are [`alike`].
    pub fn is_like(&self, other: &Self) -> bool {
        let counts = |it: &Self| (it.columns.len(), it.labels.len());
        (&self.form, &self.heading, counts(self)) == (&other.form, &other.heading, counts(other))
            && self.parts().zip(other.parts()).all(|(a, b)| a.is_like(b))
    }

    /// Its share of [`Value::weight`], without the cells.
    pub(crate) fn weight(&self) -> u64 {
        let part = |it: &Column| {
            let element = match it.element {
                Element::Int => 0,
                Element::Mixed => 30,
                _ => 1,
            };
            // A missing value is light to read, but a case should hold one only if it needs it.
            let missing = it.cells.iter().filter(|cell| **cell == Value::Null).count() as u64;
            // Zeros and empty text prove little.
            let is_blank =
                |cell: &&Value| cell.as_number() == Some(0.0) || matches!(cell, Value::Text(it) if it.is_empty());
            let blank = 6 * it.cells.iter().filter(is_blank).count() as u64;
            it.name.weight() + blank + element + 8 * u64::from(it.storage.is_some()) + 40 * missing.min(1) + 8 * missing
        };
        let rank = if let TableForm::Array(inner) = &self.form { inner.len() as u64 } else { 0 };
        // Likewise for having no rows.
        let empty = if self.rows() == 0 { 40 * self.columns.len().max(1) as u64 } else { 0 };
        12 + 4 * rank + empty + 10 * self.labels.len() as u64 + self.parts().map(part).sum::<u64>()
    }
}

impl TableShape {
    /// All that a bare hint says.
    pub fn new(form: TableForm) -> Self {
        let columns = if form == TableForm::Frame { Vec::new() } else { vec![ColumnShape::new(Value::Null)] };
        Self { any_rank: matches!(form, TableForm::Array(_)), form, columns, labels: None }
    }

    pub fn of(table: &Table) -> Self {
        let column = |it: &Column| {
            let mut values: Vec<Value> = Vec::new();
            for cell in it.cells.iter().filter(|cell| **cell != Value::Null) {
                if values.len() < 6 && !values.contains(cell) {
                    values.push(cell.clone());
                }
            }
            ColumnShape { name: it.name.clone(), element: Some(it.element), firm: true, storage: it.storage, values }
        };
        let labels = table.labels.first().map(|it| it.element);
        Self { form: table.form.clone(), any_rank: false, columns: table.columns.iter().map(column).collect(), labels }
    }

    /// Whether the table is of this kind, whatever it holds.
    pub fn is_kind_of(&self, form: &TableForm) -> bool {
        std::mem::discriminant(&self.form) == std::mem::discriminant(form)
    }

    /// What is known of a column of such a table.
    pub fn column(&self, name: &Value) -> Option<&ColumnShape> {
        self.columns.iter().find(|it| self.form != TableForm::Frame || it.name == *name)
    }
}

impl ColumnShape {
    pub fn new(name: Value) -> Self {
        Self { name, element: None, firm: false, storage: None, values: Vec::new() }
    }
}
