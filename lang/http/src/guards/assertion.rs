//! What a test asserts of the responses.

use ecg_evidence::{Access, Expect, Expectation, Fact, Misfit, Subject, Value};
use serde_json::{Value as Json, json};

use super::dialect::quoted;
use super::invariant;
use super::request::json;
use super::script::Script;

/// Those that the support files can check.
const KEYWORDS: &str = "type enum const required minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems pattern";

impl Script<'_> {
    pub fn expectation(&mut self, expectation: &Expectation) -> Result<Vec<String>, String> {
        let dialect = self.dialect;
        let between = |name: String, low: u16, high: u16| {
            dialect.either(
                format!("assert {low} <= {name}.status < {high}"),
                format!("assert.ok({name}.status >= {low} && {name}.status < {high}, {name}.summary);"),
            )
        };
        let among = |code: String, all: Json| {
            let all = dialect.literal(&all, &quoted);
            dialect.assert(&dialect.either(format!("{code} in {all}"), format!("{all}.includes({code})")))
        };
        let is_troubled =
            self.talk.requests.iter().any(|it| it.sending.fault.is_some() || it.sending.restart.is_some());
        Ok(match expectation {
            Expectation::NoServerError(step) if is_troubled => {
                let statuses = json!(["2XX", "3XX", "4XX", "502", "503", "504"]);
                vec![self.has(*step, "has_status", &statuses)]
            }
            Expectation::NoServerError(step) => vec![between(self.name(*step), 200, 500)],
            Expectation::Succeeds(step) => vec![between(self.name(*step), 200, 300)],
            Expectation::Refused(step) => vec![between(self.name(*step), 400, 500)],
            Expectation::Gone(step) => vec![among(format!("{}.status", self.name(*step)), json!([404, 410]))],
            Expectation::Fits(step, misfit) => self.fits(*step, misfit)?,
            Expectation::Same(first, second, pointers) => {
                let (first, second) = (self.name(*first), self.name(*second));
                let parts = pointers.iter().map(|it| format!("each({})", quoted(it)));
                let same = |part: String| dialect.assert_equal(&format!("{second}.{part}"), &format!("{first}.{part}"));
                std::iter::once("status".to_owned()).chain(parts).map(same).collect()
            }
            Expectation::Holds { rule, variables, .. } => {
                let bound =
                    variables.iter().map(|(name, step)| (name.to_string(), format!("{}.body", self.name(*step))));
                let bound = bound.collect();
                vec![dialect.assert(&invariant::translate(rule, dialect, bound, self.taken.clone())?)]
            }
        })
    }

    fn has(&mut self, step: usize, method: &str, among: &Json) -> String {
        let dialect = self.dialect;
        dialect.assert(&format!("{}.{}({})", self.name(step), dialect.name(method), dialect.literal(among, &quoted)))
    }

    fn fits(&mut self, step: usize, misfit: &Misfit) -> Result<Vec<String>, String> {
        let (dialect, name) = (self.dialect, self.name(step));
        Ok(vec![match misfit {
            Misfit::Status(statuses) => self.has(step, "has_status", &json!(statuses)),
            Misfit::ContentType(types) => self.has(step, "has_content_type", &json!(types)),
            Misfit::NotJson => dialect.assert(&format!("{name}.{}", dialect.name("is_json"))),
            Misfit::Body { pointer, keyword, value } => {
                let value = serde_json::from_str(value).ok().filter(|_| KEYWORDS.split(' ').any(|it| it == keyword));
                let value = value.ok_or_else(|| format!("a guard cannot check the schema's `{keyword}`"))?;
                let (pointer, keyword, value) = (quoted(pointer), quoted(keyword), dialect.literal(&value, &quoted));
                dialect.assert_equal(&format!("{name}.misfits({pointer}, {keyword}, {value})"), "[]")
            }
        }])
    }

    /// A fact with no path is about the status. Any other is about the body.
    pub fn fact(&mut self, fact: &Fact) -> Result<String, String> {
        let (dialect, unknown) = (self.dialect, || "a guard cannot assert what was seen".to_owned());
        let (Subject::Result(step), Expect::Equal(expected)) = (fact.subject, &fact.expect) else {
            return Err(unknown());
        };
        let name = self.name(step);
        let (mut code, path) = match &fact.path[..] {
            [] => (format!("{name}.status"), &[][..]),
            [Access::Attribute(part), rest @ ..] => (format!("{name}.{}", dialect.name(part.as_str())), rest),
            all => (format!("{name}.body"), all),
        };
        for access in path {
            code = match access {
                Access::Key(Value::Text(key)) => dialect.field(&code, key),
                Access::Index(index) => format!("{code}[{index}]"),
                Access::Length => dialect.either(format!("len({code})"), format!("support.size({code})")),
                _ => return Err(unknown()),
            };
        }
        Ok(dialect.assert_equal(&code, &dialect.literal(&json(expected, &mut Vec::new()), &quoted)))
    }
}
