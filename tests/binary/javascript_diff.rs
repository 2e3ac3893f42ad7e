//! `diff` and `prove` on JavaScript and TypeScript.

use crate::diff::confirmed;
use crate::harness::Project;

const MANIFEST: (&str, &str) = ("package.json", r#"{"name": "shop"}"#);
const SHOP: &str = "import { RATE } from './rates'

export function fee(cents: number): number {
  const share = Math.round(cents * RATE)
  return share
}

export function label(name: string, options: { style?: string } = {}): string {
  if (options.style === 'loud') return name.toUpperCase()
  return name
}

export class Pile {
  #items: number[] = []
  add(item: number): void { this.#items.push(item) }
  top(): number | undefined { return this.#items.at(-1) }
}
";

fn committed(files: &[(&str, &str)]) -> Project {
    let project = Project::with(files).with_node();
    project.git("init -q");
    project.git("add .");
    project.git("-c user.name=test -c user.email=test@example.invalid commit -qm base");
    project
}

#[test]
fn a_revision_shows_what_changed_and_not_what_was_tidied() {
    let project = committed(&[MANIFEST, ("shop.ts", SHOP), ("rates.ts", "export const RATE = 0.5\n")]);
    project.write("shop.ts", &format!("// A comment.\n{}", SHOP.replace("share", "part").replace('\'', "\"")));
    project.ecg("diff --base HEAD").exits(0).says("No module's code differs");

    project.edit("rates.ts", "0.5", "0.25");
    project.edit("shop.ts", "toUpperCase", "toLowerCase");
    project.edit("shop.ts", "push", "unshift");
    let report = project.ecg("diff shop.ts --base HEAD --cases 400 --json").exits(1).json();
    assert_eq!(confirmed(&report), ["shop.ts:Pile.top", "shop.ts:fee", "shop.ts:label"], "{report:#}");
    project.ecg(&format!("show {}", project.id("change", "shop.ts:label"))).says("loud").says("toLowerCase");
}

#[test]
fn two_releases_of_a_package_are_compared_through_an_option_that_only_the_code_names() {
    let project = Project::with(&[]);
    for (folder, version, joint) in [("old", "1.0.0", "'-'"), ("new", "1.1.0", "'_'")] {
        let home = format!("../{folder}/node_modules/slug");
        project.write(&format!("{home}/package.json"), &format!(r#"{{"name": "slug", "version": "{version}"}}"#));
        let code = format!(
            "(function (factory) {{ module.exports = factory() }})(function () {{
              function joint(settings) {{ return settings && settings.mode === 'file' ? {joint} : '' }}
              return {{ slug: function (text, options) {{ return text.trim() + joint(options) }} }}
            }})"
        );
        project.write(&format!("{home}/index.js"), &code);
    }
    let (old, new) = (project.beside("old"), project.beside("new"));
    let asked = format!("diff slug --env {} --base-env {} --cases 1500 --json", new.display(), old.display());
    let report = crate::harness::Output::of(&mut project.bare(&asked)).exits(1).json();
    assert_eq!(confirmed(&report), ["slug:slug"], "{report:#}");
}

#[test]
fn a_fix_is_proven_by_a_guard_that_is_red_before_and_green_after() {
    let broken = "/** @param {string} name */\nexports.initial = (name) => name.trim()[0].toUpperCase()\n";
    let project = committed(&[MANIFEST, ("names.js", broken)]);
    project.edit("names.js", "[0]", ".charAt(0)");
    let report = project.ecg("prove --base HEAD --cases 200 --json").exits(0).json();
    let proof = &report["proofs"][0];
    assert_eq!([&proof["verdict"], &proof["guard"]], ["fixed", "red-then-green"], "{report:#}");
}
