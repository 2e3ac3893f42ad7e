//! One file of source, as the user wrote it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ecg_evidence::Location;
use ecg_lang::text::{DEEPEST, Depth};
use tree_sitter::{Node, Parser, Tree};

use crate::instrument::{self, Instrumented};

pub struct Source {
    /// As in a `Location`.
    pub path: String,
    /// Where it is in the sandbox, and on this machine.
    pub file: PathBuf,
    pub text: String,
    /// Its place among the files that count as the project, which keeps its probes apart from theirs.
    pub index: u32,
    tree: OnceLock<Tree>,
    instrumented: OnceLock<Instrumented>,
}

impl Source {
    pub fn new(path: &str, file: &Path, text: &str, index: u32) -> Self {
        let (text, (tree, instrumented)) = (text.trim_start_matches('\u{feff}').to_owned(), Default::default());
        Self { path: path.to_owned(), file: file.to_owned(), text, index, tree, instrumented }
    }

    /// What nests too deep has an empty tree.
    pub fn root(&self) -> Node<'_> {
        let parse = || {
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_elixir::LANGUAGE.into()).expect("the grammar suits the library");
            let mut parse = |text: &str| parser.parse(text, None).expect("nothing cancels the parser");
            let (tree, mut depth) = (parse(&self.text), Depth::default());
            gauge(tree.root_node(), &mut depth);
            if depth.is_exceeded { parse("") } else { tree }
        };
        self.tree.get_or_init(parse).root_node()
    }

    pub fn text_of(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    pub fn location(&self, node: Node) -> Location {
        Location { path: self.path.clone(), line: node.start_position().row as u32 + 1 }
    }

    pub fn instrumented(&self) -> &Instrumented {
        self.instrumented.get_or_init(|| instrument::instrument(self))
    }
}

/// A part with few nodes cannot add much depth, so it is not entered.
fn gauge(node: Node, depth: &mut Depth) {
    if node.descendant_count() > DEEPEST / 50 {
        depth.descend(|depth| node.children(&mut node.walk()).for_each(|child| gauge(child, depth)));
    }
}
