//! What is read from Elixir source and spliced into it: probes, mutants, harmless rewrites and outlines.

use crate::harness::{Project, text};

const MIX: (&str, &str) = (
    "mix.exs",
    r#"defmodule Post.MixProject do
  use Mix.Project
  def project, do: [app: :post, version: "0.1.0"]
  def application, do: [extra_applications: [:logger]]
end
"#,
);
const POST: &str = r#"defmodule Post do
  require Logger
  @fee 40

  defmacrop small(grams), do: quote(do: unquote(grams) < 100)

  def price(grams) when grams > 0 do
    Logger.debug("weighed #{grams + 1}")
    if extra = surcharge(grams), do: extra, else: @fee
  end

  def zone!(name) do
    Enum.find_index(["home"], &(&1 == name)) || raise ArgumentError, "nobody delivers to #{name}"
  end

  defp surcharge(grams) when small(grams), do: nil
  defp surcharge(grams), do: grams
end
"#;
const TESTS: &str = r#"defmodule PostTest do
  use ExUnit.Case

  test "prices", do: assert({Post.price(1), Post.price(100)} == {40, 100})
  test "refuses", do: assert_raise(FunctionClauseError, fn -> Post.price(0) end)
  test "words", do: assert_raise(ArgumentError, "nobody delivers to sea", fn -> Post.zone!("sea") end)
end
"#;

#[test]
fn guards_and_attributes_have_mutants_and_wording_is_over_bound() {
    let helper = ("test/test_helper.exs", "ExUnit.start()\n");
    let project = Project::with(&[MIX, ("lib/post.ex", POST), helper, ("test/post_test.exs", TESTS)]);
    let report = project.ecg("vet --json").exits(1).json();
    let verdict = |name: &str| {
        let tests = report["tests"].as_array().unwrap();
        text(&tests.iter().find(|it| text(&it["test"]).contains(name)).unwrap()["verdict"])
    };
    // Only the refused call tells `>=` from `>`, though it enters no clause.
    assert_eq!(["prices", "refuses", "words"].map(verdict), ["keep", "keep", "over-bound"], "{report:#}");
}

#[test]
fn formatting_docs_and_names_of_variables_are_no_change() {
    let project = Project::with(&[MIX, ("lib/post.ex", POST)]);
    project.git("init -q");
    project.git("add .");
    project.git("-c user.name=test -c user.email=test@example.invalid commit -qm base");
    let tidied =
        POST.replace("extra", "more").replace("  def zone!", "  # Zones.\n  @doc \"Its number.\"\n  def zone!");
    project.write("lib/post.ex", &tidied.replace("> 0 do", ">   0 do"));
    project.ecg("diff --base HEAD").exits(0).says("No module's code differs");

    project.edit("lib/post.ex", "@fee 40", "@fee 45");
    let report = project.ecg("diff --base HEAD --cases 100 --json").exits(1).json();
    assert_eq!(crate::diff::confirmed(&report), ["Post:price/1"], "{report:#}");
}
