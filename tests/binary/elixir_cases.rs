//! Elixir cases that misbehave: each gets its reason, and none leaves a trace for the next.

use crate::harness::{Project, text};

const MANIFEST: &str =
    "defmodule Mix.Rough do\n  use Mix.Project\n  def project, do: [app: :rough, version: \"1.0.0\"]\nend\n";

const ROUGH: &str = r#"defmodule Rough do
  def quit, do: System.halt(3)
  def shell, do: System.cmd("true", [])
  def ask, do: IO.gets("name?")
  def flood, do: Enum.each(Stream.cycle([1]), &send(self(), &1))
  def hoard, do: Enum.to_list(1..10_000_000_000)
  def wait, do: receive(do: (:never -> :ok))

  def noisy do
    IO.puts("noise")
    IO.puts(:user, "noise")
    :erlang.display(:noise)
  end

  def untidy do
    :ets.new(:seen, [:named_table])
    Process.register(spawn(fn -> Process.sleep(:infinity) end), :left)
    false = :persistent_term.get(:seen, false) or File.exists?("seen")
    :persistent_term.put(:seen, true)
    File.write!("seen", "")
  end
end
"#;

#[test]
fn a_case_that_misbehaves_costs_no_other() {
    let project = Project::with(&[("mix.exs", MANIFEST), ("lib/rough.ex", ROUGH)]);
    let run = project.ecg("explore --cases 3 --jobs 1 --json");
    let reasons = [("quit", "System.halt"), ("shell", "starts a program"), ("ask", "standard input")];
    for (name, reason) in reasons.into_iter().chain([("hoard", "memory"), ("wait", "does not end")]) {
        let target = run.target(&format!("Rough:{name}/0"));
        assert!(text(&target["reason"]).contains(reason), "{target}");
    }
    assert_eq!(run.target("Rough:flood/0")["status"], "blocked");
    assert_eq!(run.target("Rough:noisy/0")["status"], "explored");
    assert_eq!(run.target("Rough:untidy/0")["status"], "explored");
    assert!(project.evidence().iter().all(|it| it["kind"] != "bug"));
}
