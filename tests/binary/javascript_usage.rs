//! What untyped JavaScript tells of its parameters, by use and by example.

use crate::harness::Project;

const MANIFEST: (&str, &str) = ("package.json", r#"{"name": "sample", "main": "index.js"}"#);

#[test]
fn options_are_followed_through_defaults_fields_and_other_files() {
    let index = r#"
const { cell } = require("./cell");
const defaults = { align: "left", trim: false };
class Table {
  constructor(opts) {
    this.opts = Object.assign({}, defaults, opts);
  }
  row(text) {
    if (typeof text !== "string") throw new TypeError("text must be a string");
    return cell(text, this.opts);
  }
}
exports.row = (text, options) => new Table(options).row(text);
exports.shout = function (text) {
  return text.toUpperCase();
};
"#;
    let cell = r#"
const aligners = { left: (s) => s, right: (s) => " " + s, justified: (s) => s.split(" ") };
exports.cell = function (text, { align, trim }) {
  if (!Object.hasOwn(aligners, align)) throw new RangeError("no such alignment");
  const aligned = aligners[align](text);
  return trim ? aligned.trim() : aligned;
};
"#;
    let project = Project::with(&[MANIFEST, ("index.js", index), ("cell.js", cell)]);
    project.ecg("run index.js --cases 400").exits(1);
    // `shout(1)` throws too, but nothing says that it takes a number.
    assert_eq!(project.bugs("confirmed"), ["crash index.js:row"]);
    project.ecg(&format!("show {}", project.id("bug", "index.js:row"))).says("justified").says("trim: true");
}

#[test]
fn calls_in_docs_comments_and_tests_start_the_search() {
    let index = r#"
const sum = (text) => [...text].reduce((all, letter) => (all * 31 + letter.charCodeAt(0)) % 1000003, 0);
const known = (text, like) => typeof text === "string" && sum(text) === like;
exports.page = (code) => (known(code, PAGE) ? "from the page" : "");
exports.suite = (code) => (known(code, SUITE) ? "from the test" : "");
/**
 * @example
 * comment("kq-77-zebra");
 */
exports.comment = (code) => (known(code, COMMENT) ? "from the comment" : "");
"#;
    let sum = |text: &str| text.bytes().fold(0, |all, byte| (all * 31 + u32::from(byte)) % 1_000_003).to_string();
    let index = index.replace("PAGE", &sum("wx-12-otter")).replace("SUITE", &sum("pl-90-heron"));
    let readme =
        "# Sample\n\n```js\nconst sample = require('sample');\nconst code = 'wx-12-otter';\nsample.page(code);\n```\n";
    let test = "const { suite } = require('../index.js');\nfor (const [code] of [['pl-90-heron']]) suite(code);\n";
    let index = index.replace("COMMENT", &sum("kq-77-zebra"));
    let project = Project::with(&[MANIFEST, ("index.js", &index), ("README.md", readme), ("test/a.test.js", test)]);
    project.ecg("run index.js --cases 20").exits(0);
    for (target, words) in [("page", "from the page"), ("suite", "from the test"), ("comment", "from the comment")] {
        project.ecg(&format!("show {}", project.id("pin", &format!("index.js:{target}")))).says(words);
    }
}
