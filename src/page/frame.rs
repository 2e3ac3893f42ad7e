//! What surrounds every view: the head, the navigation, the styles and the script.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{Filter, Site, View, text};

const STYLE: &str = concat!(
    include_str!("assets/page.css"),
    include_str!("assets/evidence.css"),
    include_str!("assets/run.css"),
    include_str!("assets/source.css")
);
const SCRIPT: &str = include_str!("assets/page.js");

const KEYS: [(&str, &str); 10] = [
    ("j", "next package"),
    ("k", "previous package"),
    ("a", "accept"),
    ("r", "reject, with a reason"),
    ("s", "skip"),
    ("u", "undo the last decision"),
    ("p", "replay"),
    ("m", "accept the module's pins"),
    ("/", "search"),
    ("t", "light or dark"),
];

/// Allows our own style and script, and nothing from elsewhere.
pub fn content_policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
}

impl Site<'_> {
    /// A whole page. `title` names the browser's tab; the body brings its own `h1`.
    pub fn frame(&self, view: &View, title: &str, body: Markup) -> Markup {
        let project = text::line(&self.context.project.file_name().unwrap_or_default().to_string_lossy());
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(content_policy());
                    title { (text::line(title)) " · " (project) " · ecg" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                    script { (PreEscaped(SCRIPT)) }
                }
                body {
                    @if self.is_live() { a.skip href="#main" { "Skip to the content" } }
                    header.top {
                        span.brand {
                            svg viewBox="0 0 32 20" aria-hidden="true" { path d="M1 11h8l3-9 5 16 3-7h11" {} }
                            strong { "ecg" } span.faint { (project) }
                        }
                        (self.navigation(view))
                        span.tools {
                            button.quiet #theme type="button" data-key="t" { "Theme" }
                            button.quiet type="button" popovertarget="keys" data-key="?" { "Keys" }
                        }
                    }
                    main #main {
                        (body)
                        @if self.is_live() {
                            div.toast #decided role="status" hidden data-action=(self.action("/decide")) {
                                span {} button type="button" data-key="u" { "Undo" kbd aria-hidden="true" { "u" } }
                            }
                        }
                        div #keys popover {
                            h2 { "Keys" }
                            dl.facts {
                                @for (key, job) in KEYS.iter().filter(|it| self.is_live() || "jk/t".contains(it.0)) {
                                    dt { kbd { (key) } } dd { (job) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn navigation(&self, view: &View) -> Markup {
        let tabs = [
            ("Queue", View::Queue(Filter::default()), matches!(view, View::Queue(_) | View::Package(_))),
            ("Run", View::Run, matches!(view, View::Run)),
            ("Source", View::Files, matches!(view, View::Files | View::File(_))),
            ("Inject", View::Inject(Vec::new()), matches!(view, View::Inject(_))),
            ("Promote", View::Promote, matches!(view, View::Promote)),
            ("Figures", View::Figures, matches!(view, View::Figures)),
        ];
        let is_offered = |tab: &View| self.is_live() || matches!(tab, View::Queue(_) | View::Files | View::Figures);
        html! {
            nav aria-label="Views" {
                @for (name, tab, is_current) in tabs.iter().filter(|it| is_offered(&it.1)) {
                    a href=(self.href(tab)) aria-current=[(*is_current && self.is_live()).then_some("page")] { (name) }
                }
            }
        }
    }
}
