//! The docs: their commands work, and their links lead somewhere.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::harness::{Output, Project, files_in};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Default)]
struct Page {
    commands: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

fn read(path: &Path) -> Page {
    let text = std::fs::read_to_string(path).unwrap();
    let (mut page, mut in_shell, mut heading) = (Page::default(), false, None);
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => in_shell = &*language == "sh",
            Event::End(TagEnd::CodeBlock) => in_shell = false,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => page.links.push(dest_url.into()),
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::End(TagEnd::Heading(_)) => {
                let words = heading.take().unwrap().to_lowercase().replace(' ', "-");
                page.anchors.push(words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), ""));
            }
            Event::Text(text) if in_shell => {
                page.commands.extend(text.replace("\\\n", " ").lines().filter(|it| !it.is_empty()).map(Into::into));
            }
            Event::Text(text) | Event::Code(text) => heading.iter_mut().for_each(|it| *it += &text),
            _ => {}
        }
    }
    page
}

fn pages() -> BTreeMap<String, Page> {
    let in_docs = files_in(&Path::new(ROOT).join("docs")).into_keys().map(|name| format!("docs/{name}"));
    let examples = std::fs::read_dir(Path::new(ROOT).join("examples")).unwrap();
    let examples = examples.map(|it| format!("examples/{}/README.md", it.unwrap().file_name().display()));
    let names = in_docs.chain(examples).chain(["README.md", "CHANGELOG.md", "bench/README.md"].map(Into::into));
    names.filter(|it| it.ends_with(".md")).map(|name| (name.clone(), read(&Path::new(ROOT).join(name)))).collect()
}

#[test]
fn the_guide_runs_from_top_to_bottom() {
    let project = Project::example();
    let folders = [Path::new(env!("CARGO_BIN_EXE_ecg")).with_file_name(""), project.environment.join("bin")];
    let inherited = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
    let commands = read(&Path::new(ROOT).join("docs/guide.md")).commands;
    assert!(commands.len() > 20);
    for line in commands {
        let status = line.split_once("# exits with ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
        let mut shell = Command::new("sh");
        // Containers are slow to start, and have tests of their own.
        shell.arg("-c").arg(format!("ecg() {{ command ecg --sandbox local \"$@\"; }}\n{line}"));
        shell.current_dir(project.root()).stdin(Stdio::null()).env("PATH", &path);
        shell.env("VIRTUAL_ENV", &project.environment).env("PYTHONDONTWRITEBYTECODE", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let output = Output::of(&mut shell);
        assert_eq!(output.status, Some(status), "{line}\n{}{}", output.stdout, output.stderr);
    }
    project.pytest("").exits(0);
    assert!(!project.read("tests/guard/test_shop_labels_guard.py").contains("xfail"));
}

/// These name ids, services or endpoints that only the reader has.
#[test]
fn ecg_takes_the_commands_of_every_other_page() {
    let project = Project::with(&[]);
    let mut seen = 0;
    for (name, page) in pages() {
        for words in page.commands.iter().map(|line| shlex::split(line).unwrap_or_else(|| panic!("{name}: {line}"))) {
            let words =
                words.iter().skip_while(|it| it.contains('=')).take_while(|it| !it.starts_with(['|', '>', '&']));
            let words: Vec<&String> = words.collect();
            if words.first().is_some_and(|it| *it == "ecg") {
                // The project is opened only once the whole line has been parsed.
                let output = Output::of(project.bare("").args(&words[1..]).args(["-C", "absent"]));
                assert!(output.stderr.contains("cannot open the project"), "{name}: {words:?}\n{}", output.stderr);
                seen += 1;
            }
        }
    }
    assert!(seen > 40);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_names_every_page() {
    let pages = pages();
    for (name, page) in &pages {
        let own = Path::new(ROOT).join(name);
        for link in page.links.iter().filter(|it| !it.contains("://")) {
            let (file, anchor) = link.split_once('#').map_or((link.as_str(), None), |it| (it.0, Some(it.1)));
            let path = if file.is_empty() { own.clone() } else { own.with_file_name(file) };
            assert!(path.exists(), "{name}: {link}");
            assert!(anchor.is_none_or(|it| read(&path).anchors.iter().any(|known| known == it)), "{name}: {link}");
        }
        assert!(!name.starts_with("docs/") || pages["README.md"].links.contains(name), "README.md lacks {name}");
    }
}
