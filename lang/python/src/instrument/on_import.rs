//! Mutants in the code that an import runs: constants, tables, class bodies and defaults.

use ecg_lang::mutants::{IMPORT, MOST_IN_FILE, MOST_IN_STATEMENT, thin};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{Outermost, Splicer, Wording, hit, mutate};

/// A statement whose head has one of these is about the runtime, the tools or the types.
const ASIDE: &[&str] = &["TYPE_CHECKING", "sys.", "os.name", "platform", "TypeVar", "NewType", "Literal[", "getLogger"];

/// A model's columns follow its migrations, and each of their mutants would set the whole application up again.
const COLUMNS: &[&str] = &["= models.", "Column(", "mapped_column(", "relationship("];

impl Outermost {
    /// Whether it stands for the code that the import runs. Its mutants must be set before a fresh import.
    pub fn is_import(&self) -> bool {
        self.name == IMPORT
    }
}

impl<'a> Splicer<'a> {
    /// Visits a statement that is in no function.
    pub(super) fn outside_functions(&mut self, stmt: &'a Stmt, visit: impl FnOnce(&mut Self)) {
        let head = self.source.text[stmt.range()].lines().next().unwrap_or_default();
        let is_aside = match stmt {
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => return visit(self),
            Stmt::Try(attempt) => attempt.body.iter().any(|it| it.is_import_stmt() || it.is_import_from_stmt()),
            _ if !self.classes.is_empty() && COLUMNS.iter().any(|it| head.contains(it)) => true,
            _ => head.starts_with("__") || head.starts_with("if __name__") || ASIDE.iter().any(|it| head.contains(it)),
        };
        let start = self.on_import.len();
        self.worded(if is_aside { Wording::Error } else { self.wording }, |this| {
            match stmt {
                Stmt::Assign(ast::StmtAssign { value, .. })
                | Stmt::AnnAssign(ast::StmtAnnAssign { value: Some(value), .. }) => {
                    this.offer(mutate::of_setting(value, this.source));
                }
                _ => {}
            }
            visit(this);
        });
        thin(&mut self.on_import, start, MOST_IN_STATEMENT);
    }

    /// A default is made on import, but only a call can meet it.
    pub(super) fn defaults(&mut self, def: &'a ast::StmtFunctionDef, entry: ecg_evidence::Probe) {
        self.classes.push(def.name.to_string());
        self.under(entry, |this| {
            for default in def.parameters.iter().filter_map(|parameter| parameter.default()) {
                this.offer(mutate::of_setting(default, this.source));
                this.visit_expr(default);
            }
        });
        self.classes.pop();
    }

    /// Adds the pseudo-function, last. Its probe is on a line of its own after the file's end.
    pub(super) fn close_import(&mut self) {
        if self.on_import.is_empty() {
            return;
        }
        let (entry, end, mut edits) =
            (self.probe(), TextSize::of(&self.source.text), std::mem::take(&mut self.on_import));
        thin(&mut edits, 0, MOST_IN_FILE);
        edits.iter_mut().filter(|(_, probe)| *probe == 0).for_each(|(_, probe)| *probe = entry);
        self.insert(end, true, format!("\n{}\n", hit(entry)));
        self.functions.push(Outermost {
            name: IMPORT.to_owned(),
            classes: Vec::new(),
            range: TextRange::up_to(end),
            line: 1,
            entry,
            branches: Vec::new(),
            edits,
            left_out: self.left_out_on_import,
        });
    }
}
