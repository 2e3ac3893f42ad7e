//! `ecg vet` under real ExUnit.

use std::collections::BTreeMap;

use crate::harness::{Project, text};

const MIX: &str = r#"defmodule Till.MixProject do
  use Mix.Project
  def project, do: [app: :till, version: "0.1.0", elixirc_paths: ["lib", "test/support"]]
  def application, do: [mod: {Till.Application, []}]
end
"#;

const APPLICATION: &str = "defmodule Till.Application do
  use Application
  def start(_, _), do: Supervisor.start_link([Till.Drawer], strategy: :one_for_one)
end
";

const DRAWER: &str = "defmodule Till.Drawer do
  use GenServer
  def start_link(_), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)
  def add(cents), do: GenServer.call(__MODULE__, {:add, cents})
  def init(nil), do: {:ok, 40 + 60}
  def handle_call({:add, cents}, _, held), do: {:reply, held + cents, held + cents}
end
";

const TILL: &str = r#"defmodule Till do
  @doc """
      iex> Till.fee(100)
      0
  """
  @spec fee(non_neg_integer) :: non_neg_integer
  def fee(cents) when cents >= 100, do: 0
  def fee(cents), do: div(cents, 10) + 5

  @spec share(integer, pos_integer) :: integer
  def share(_, 0), do: raise(ArgumentError, "nobody to share with")
  def share(cents, people), do: div(cents, people)
end
"#;

const CHECKS: &str = "defmodule Till.Checks do
  import ExUnit.Assertions
  def costs(cents, fee), do: assert(Till.fee(cents) == fee)
end
";

const HELPER: &str = "{:ok, _} = Agent.start_link(fn -> 99 end, name: :price)
ExUnit.start(exclude: [:slow])
";

const TESTS: &str = r#"defmodule TillTest do
  use ExUnit.Case
  doctest Till

  setup_all do
    [price: Agent.get(:price, & &1)]
  end

  describe "fee/1" do
    @tag :tmp_dir
    test "grows", %{price: price}, do: Till.Checks.costs(price, 14)

    test "runs" do
      Till.fee(3)
      assert true
    end
  end

  test "opens with a float", do: assert(Till.Drawer.add(0) == 100)
  test "takes money", do: assert(Till.Drawer.add(5) >= 105)
  test "is wrong", do: assert(Till.fee(0) == 6)
  test "is before 2040", do: assert(Date.utc_today().year < 2040)
  test "words its error", do: assert_raise(ArgumentError, "nobody to share with", fn -> Till.share(1, 0) end)
  test "asks git", do: assert({_, 0} = System.cmd("git", ["status"]))
  @tag :slow
  test "is slow", do: flunk("it ran")
end
"#;

#[test]
fn tests_are_judged_with_the_application_started_and_the_helper_run() {
    let project = Project::with(&[
        ("mix.exs", MIX),
        ("lib/application.ex", APPLICATION),
        ("lib/drawer.ex", DRAWER),
        ("lib/till.ex", TILL),
        ("test/support/checks.ex", CHECKS),
        ("test/test_helper.exs", HELPER),
        ("test/till_test.exs", TESTS),
        ("test/broken_test.exs", "defmodule BrokenTest do nothing() end"),
    ]);
    let output = project.ecg("vet --json --cases 1 --jobs 2").exits(1);
    let report = output.json();
    let entries = report["tests"].as_array().unwrap().iter();
    let verdicts: BTreeMap<_, _> =
        entries.map(|it| (text(&it["test"]), (text(&it["verdict"]), it["cause"].to_string()))).collect();
    for (title, verdict, cause) in [
        ("doctest Till.fee/1 (1)", "keep", ""),
        ("fee/1 grows", "keep", ""),
        ("fee/1 runs", "asserts-nothing", ""),
        ("opens with a float", "flaky", "polluted by test/till_test.exs::takes money"),
        ("is wrong", "fails", ""),
        ("is before 2040", "flaky", "clock"),
        ("words its error", "over-bound", ""),
    ] {
        let found = verdicts.get(&*format!("test/till_test.exs::{title}"));
        assert!(found.is_some_and(|it| it.0 == verdict && it.1.contains(cause)), "{title}: {verdicts:#?}");
    }
    for said in ["nothing/0", "sandbox.programs", "due to slow filter"] {
        assert!(output.stdout.contains(said), "{said}: {}", output.stdout);
    }
    // One is in a guard, and one acts only while the application starts.
    let mutants = report["mutants"]["list"].as_array().unwrap();
    for code in ["when cents >= 100", "40 + 60"] {
        let is_killed = |it: &serde_json::Value| text(&it["before"]).contains(code) && it["status"] == "killed";
        assert!(mutants.iter().any(is_killed), "{code}: {mutants:#?}");
    }
    assert!(!project.root().join("tmp").exists());
}

/// With a larger `@most` the module refuses itself, and with another `@code` a macro fails, which only compiling can show.
const GAUGE: &str = r#"defmodule Gauge do
  @most 7
  if @most > 7, do: raise("a gauge has three bits")
  @least 2
  if @least > 7, do: raise("a gauge has three bits")
  @code 65

  @spec range() :: Range.t()
  def range, do: @least..@most

  defmacrop letter, do: Map.fetch!(%{65 => "A"}, Module.get_attribute(__CALLER__.module, :code))

  @spec label() :: {integer, String.t()}
  def label, do: {@code, letter()}
end
"#;

#[test]
fn a_mutant_that_does_not_compile_is_no_kill() {
    let tests = r#"defmodule GaugeTest do
  use ExUnit.Case
  test "range", do: assert(Gauge.range() == 2..7)
  test "label", do: assert(Gauge.label() == {65, "A"})
end
"#;
    let mix = "defmodule Gauge.MixProject do
  use Mix.Project
  def project, do: [app: :gauge, version: \"0.1.0\"]
end
";
    let project = Project::with(&[
        ("mix.exs", mix),
        ("lib/gauge.ex", GAUGE),
        ("test/test_helper.exs", "ExUnit.start()\n"),
        ("test/gauge_test.exs", tests),
    ]);
    let report = project.ecg("vet --json --cases 1 --jobs 1").json();
    let mutants = report["mutants"]["list"].as_array().unwrap();
    let is_killed = |code: &str| mutants.iter().find(|it| it["after"] == code).map(|it| it["status"] == "killed");
    assert_eq!(["@least 3", "@most 8", "@code 66"].map(is_killed), [Some(true), None, Some(false)], "{mutants:#?}");
}
