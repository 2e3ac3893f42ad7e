//! The forms that decide on a package. The queue and a package's own view share them.

use maud::{Markup, html};

use super::{Site, text};

/// Each row of the queue names the pins that its module's button would decide. Past this, they are undone one by one.
const MOST_UNDONE: usize = 300;

pub struct Actions<'a, 's> {
    pub site: &'a Site<'s>,
    pub id: &'a str,
    /// Where a decision leads.
    pub next: &'a str,
}

pub fn key(key: &str) -> Markup {
    html! { kbd aria-hidden="true" { (key) } }
}

impl Actions<'_, '_> {
    /// `decides` lets the script offer to undo it: the ids, and what to say was done.
    fn form(&self, decision: &str, decides: Option<(&str, String)>, controls: Markup) -> Markup {
        let (ids, said) = decides.unzip();
        html! {
            form method="post" action=(self.site.action("/decide")) data-decides=[ids] data-said=[said] {
                input type="hidden" name="id" value=(self.id);
                input type="hidden" name="decision" value=(decision);
                input type="hidden" name="next" value=(self.next);
                (controls)
            }
        }
    }

    pub fn accept(&self) -> Markup {
        let button = html! { button.primary data-key="a" { "Accept" (key("a")) } };
        self.form("accept", Some((self.id, format!("Accepted {}", self.id))), button)
    }

    pub fn reject(&self) -> Markup {
        let controls = html! {
            label { "Why is it wrong?" input name="why" required pattern=".*\\S.*" autocomplete="off"; }
            button { "Reject" }
        };
        html! {
            details.reject {
                summary.button data-key="r" { "Reject…" (key("r")) }
                (self.form("reject", Some((self.id, format!("Rejected {}", self.id))), controls))
            }
        }
    }

    /// `ids` are the module's pins that wait. The server works them out again.
    pub fn accept_module(&self, module: &str, ids: &[&str]) -> Markup {
        let pins = format!("{} pins of {}", ids.len(), text::line(module));
        let button =
            html! { button data-key="m" title={ "Accept " (pins) } { "Module's " (ids.len()) " pins" (key("m")) } };
        let undone = (ids.len() <= MOST_UNDONE).then(|| ids.join(" "));
        let decides = undone.as_deref().map(|ids| (ids, format!("Accepted {pins}")));
        html! { @if ids.len() > 1 { (self.form("module", decides, button)) } }
    }

    pub fn undo(&self) -> Markup {
        self.form("undo", None, html! { button data-key="u" { "Undo this decision" (key("u")) } })
    }

    pub fn replay(&self) -> Markup {
        html! {
            form method="post" action=(self.site.action("/replay")) {
                input type="hidden" name="id" value=(self.id);
                button data-key="p" { "Replay" (key("p")) }
            }
        }
    }
}
