//! The questions, and the code in an answer. A language's forms are shown by example, so none is named here.

use ecg_evidence::Symbol;

/// In bytes. Anything longer is no single test.
const LONGEST_CODE: usize = 16_000;
const MOST_LISTED: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Inputs,
    Property,
    Test,
}

/// All that a model is told of a target.
pub struct Subject {
    pub target: Symbol,
    /// The language's name for a fenced block.
    pub fence: &'static str,
    pub source: String,
    /// The text of lines that no case reached.
    pub missed: Vec<String>,
    /// The edits that no pin notices.
    pub survivors: Vec<String>,
    /// A program that calls the target, and a test file, as ecg itself would write them.
    pub call: Option<String>,
    pub test: Option<String>,
}

impl Wish {
    pub fn name(self) -> &'static str {
        match self {
            Self::Inputs => "inputs",
            Self::Property => "property",
            Self::Test => "test",
        }
    }
}

impl Subject {
    pub fn prompt(&self, wish: Wish) -> String {
        let (name, module, fence) = (self.target.path(), self.target.module(), self.fence);
        let block = |title: &str, code: Option<&String>| {
            code.map(|code| format!("{title}\n```{fence}\n{}\n```\n\n", code.trim_end())).unwrap_or_default()
        };
        let list = |title: &str, lines: &[String]| {
            let lines: String = lines.iter().take(MOST_LISTED).map(|line| format!("- {line}\n")).collect();
            if lines.is_empty() { lines } else { format!("{title}\n{lines}\n") }
        };
        let source = block(&format!("This is `{name}`, from the module `{module}`:"), Some(&self.source));
        let call = block("It is called like this:", self.call.as_ref());
        let missed = list("No input has reached these lines yet:", &self.missed);
        let task = match wish {
            Wish::Inputs => format!(
                "{call}{missed}Write up to five more calls of `{name}`, with literal arguments that reach the code \
                 which is still missed. Write no assertions."
            ),
            Wish::Property => format!(
                "{call}Write one property of `{name}`: a public function whose name starts with `prop_`. Its \
                 parameters have declared types and get generated arguments. It returns early for arguments that make \
                 no sense, and asserts what the name and the docs promise for all others. Use no testing library."
            ),
            Wish::Test => format!(
                "{}{missed}{}Write a whole test file with one new test of `{name}`, which reaches a missed line or \
                 notices one of those edits. It must pass on the code as it is, and assert on results.",
                block("Its tests look like this:", self.test.as_ref()),
                list("No test notices these edits:", &self.survivors),
            ),
        };
        format!("{source}{task} Answer with one block of {fence} code, with its imports, and nothing else.")
    }
}

/// The first fenced block. One that was cut off keeps its whole lines.
pub fn code_in(answer: &str) -> Option<String> {
    let answer = answer.rsplit("</think>").next()?;
    let (_, block) = answer.split_once("```")?.1.split_once('\n')?;
    let (code, _) = block.split_once("```").or_else(|| block.rsplit_once('\n'))?;
    (!code.trim().is_empty() && code.len() <= LONGEST_CODE).then(|| format!("{}\n", code.trim_end()))
}
