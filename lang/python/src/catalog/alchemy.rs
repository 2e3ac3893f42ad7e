//! SQLAlchemy's sessions. worker/reflect_sessions.py tells which parameters take one.

use ecg_evidence::{Action, ROWS, Shape, Symbol};

use super::{Builder, standard};
use crate::guards::THROWAWAY;

impl Builder<'_> {
    pub(super) fn session(&mut self, is_async: bool) -> Shape {
        let name = if is_async { "async_session" } else { "session" };
        let symbol = Symbol::new(ROWS, name);
        self.add(standard::signature(symbol, Action::Call(Symbol::new(THROWAWAY, name)), Vec::new()), false);
        Shape::Made(symbol)
    }
}
