//! The examples at the end of each command's help.

use clap::Command;

/// By command: what to type, and what it does.
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    (
        "run",
        &[
            ("ecg run", "the whole project, for 30 seconds"),
            ("ecg run src/cart.py --budget 2m", "one file, for longer"),
            ("ecg run shop.cart:total --cases 5000", "one function, the same way every time"),
            ("ecg run --shard 2/4", "the second of four machines"),
        ],
    ),
    ("explore", &[("ecg explore shop --budget 10m", "search now, and judge later")]),
    (
        "converge",
        &[("ecg converge", "whatever is pending or out of date"), ("ecg converge bug-3f2a", "one package again")],
    ),
    (
        "prove",
        &[
            ("ecg prove --base HEAD~1", "the case that the last commit fixed"),
            ("ecg prove --history", "the same for past fixes"),
        ],
    ),
    (
        "diff",
        &[
            ("ecg diff --base main", "what this branch changes"),
            ("ecg diff --upgrade attrs@24.2.0", "what an upgrade would change"),
        ],
    ),
    ("vet", &[("ecg vet", "the whole suite"), ("ecg vet --base main", "the tests that this branch touches")]),
    ("list", &[("ecg list", "what stands"), ("ecg list --all --json", "everything, for a script")]),
    ("show", &[("ecg show 3f2a", "by the start of its hash")]),
    ("replay", &[("ecg replay bug-3f2a", "see whether it still fails")]),
    ("accept", &[("ecg accept change-91c0", "the new behaviour is meant")]),
    ("reject", &[("ecg reject bug-3f2a --why 'names are never empty'", "it is no bug")]),
    ("review", &[("ecg review", "start with the most important")]),
    ("serve", &[("ecg serve", "then open the address that it prints"), ("ecg serve --port 0", "on any free port")]),
    ("inject", &[("ecg inject cart.py:12 --with 'return 0'", "see which guards turn red")]),
    (
        "export",
        &[
            ("ecg export bug-3f2a --to crash.tar.gz", "for someone with another checkout"),
            ("ecg export bug-3f2a --markdown", "to paste into a bug tracker"),
        ],
    ),
    (
        "merge",
        &[
            ("ecg merge crash.tar.gz", "a package that someone sent"),
            ("ecg merge shard-1/.ecg shard-2/.ecg", "your own runs on other machines"),
        ],
    ),
    (
        "promote",
        &[
            ("ecg promote --all", "all that is confirmed or accepted"),
            ("ecg promote bug-3f2a --failing", "a test that fails until the fix"),
            ("ecg promote --all --patch guards.patch", "leave the project as it is"),
        ],
    ),
    ("guard", &[("ecg guard check", "in CI"), ("ecg guard sync", "after a change that was meant")]),
    (
        "guard check",
        &[("ecg guard check", "against ecg.lock"), ("ecg guard check --base main", "against the lock on main")],
    ),
    ("guard sync", &[("ecg guard sync", "see what changed"), ("ecg guard sync --accept", "take all of it")]),
    ("guard retire", &[("ecg guard retire pin-77d1 --why 'coupons are gone'", "remove its guards")]),
    (
        "report",
        &[
            ("ecg report", "in the terminal"),
            ("ecg report --markdown summary.md", "for a CI summary"),
            ("ecg report --html report.html", "every view, in one file"),
        ],
    ),
    (
        "init",
        &[
            ("ecg init", "the settings"),
            ("ecg init --ci", "a workflow"),
            ("ecg init --kubernetes", "a Job that runs in shards"),
            ("ecg init --agent", "an agent's set-up"),
        ],
    ),
    ("mcp", &[("ecg mcp -C ~/shop", "what an agent's client starts")]),
    ("doctor", &[("ecg doctor", "when a run will not start")]),
    ("clean", &[("ecg clean", "free disk space")]),
    (
        "completions",
        &[
            ("ecg completions bash >> ~/.bash_completion", "bash"),
            ("ecg completions zsh > ~/.zfunc/_ecg", "zsh, via fpath"),
            ("ecg completions fish > ~/.config/fish/completions/ecg.fish", "fish"),
        ],
    ),
];

pub fn attach(command: Command) -> Command {
    within(command, "")
}

fn within(command: Command, above: &str) -> Command {
    command.mut_subcommands(|command| {
        let name = format!("{above}{}", command.get_name());
        let command = within(command, &format!("{name} "));
        let Some((_, examples)) = EXAMPLES.iter().find(|it| it.0 == name) else { return command };
        let column = examples.iter().map(|it| it.0.len()).max().unwrap_or_default();
        let lines: String = examples.iter().map(|(typed, does)| format!("\n  {typed:column$}  # {does}")).collect();
        let heading = *command.get_styles().get_header();
        command.after_help(format!("{heading}Examples:{heading:#}{lines}"))
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::args::Args;

    #[test]
    fn every_command_has_examples_that_parse() {
        let mut commands = vec![attach(Args::command())];
        let mut seen = 0;
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(seen == 0 || help.contains("Examples:"), "`{}` has no example", command.get_name());
            assert!(help.lines().all(|line| line.len() <= 80), "{help}");
            commands.extend(command.get_subcommands().cloned());
            seen += 1;
        }
        assert_eq!(seen - 1, EXAMPLES.len());
        for (name, typed) in EXAMPLES.iter().flat_map(|(name, all)| all.iter().map(move |it| (name, it.0))) {
            let words = shlex::split(typed).unwrap().into_iter().take_while(|word| !word.starts_with('>'));
            assert!(typed.starts_with(&format!("ecg {name}")), "{typed}");
            Args::command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{typed}: {error}"));
        }
    }
}
