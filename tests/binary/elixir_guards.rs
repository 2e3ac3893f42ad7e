//! Guards for ExUnit, under the real `mix`.

use std::process::Command;

use crate::harness::{Output, Project};

const MIX: &str = r#"defmodule Till.MixProject do
  use Mix.Project
  def project, do: [app: :till, version: "0.1.0"]
  def application, do: [mod: {Till.Application, []}]
end
"#;

const APPLICATION: &str = "defmodule Till.Application do
  use Application
  def start(_, _), do: Supervisor.start_link([{Till, []}], strategy: :one_for_one)
end
";

const TILL: &str = "defmodule Till do
  use GenServer

  @spec start_link([]) :: GenServer.on_start()
  def start_link(_), do: GenServer.start_link(__MODULE__, %{bag: 1, box: 1}, name: __MODULE__)

  @spec add(:tea | :milk) :: :ok
  def add(item), do: GenServer.cast(__MODULE__, {:add, item})

  @spec items() :: [atom()]
  def items, do: GenServer.call(__MODULE__, :items)

  @spec share() :: integer()
  def share, do: GenServer.call(__MODULE__, :share)

  def init(state), do: {:ok, state}
  def handle_cast({:add, item}, state), do: {:noreply, Map.put(state, item, 1)}
  def handle_call(:items, _, state), do: {:reply, Map.keys(state), state}
  def handle_call(:share, _, state), do: {:reply, div(60, 4 - map_size(state)), state}
end
";

const GUARDS: &str = "test/guard/till_test.exs";

fn mix(project: &Project, arguments: &str) -> Output {
    Output::of(Command::new("mix").args(arguments.split(' ')).current_dir(project.root()))
}

#[test]
fn guards_take_the_place_of_a_running_server_and_follow_a_fix() {
    let project = Project::with(&[
        ("mix.exs", MIX),
        (".formatter.exs", "[line_length: 80]\n"),
        ("lib/application.ex", APPLICATION),
        ("lib/till.ex", TILL),
    ]);
    project.ecg("run Till --cases 150 --jobs 1").exits(1);
    let promotion = project.ecg("promote --all --runner exunit --json").exits(0).json();
    assert_eq!(promotion["skipped"], serde_json::json!([]));
    let guards = project.read(GUARDS);
    for part in
        ["describe \"items/0\"", "start_in_place!({Till, []})", "@tag :expected_failure", "Enum.sort(Till.items())"]
    {
        assert!(guards.contains(part), "no {part} in:\n{guards}");
    }
    let both = format!("do format --check-formatted {GUARDS} + test --warnings-as-errors");
    Output::of(Command::new("mix").args(both.split(' ')).env("MIX_ENV", "test").current_dir(project.root()))
        .exits(0)
        .says(" 0 failures");

    project.edit("lib/till.ex", "4 - map_size", "5 - map_size");
    project.ecg("guard sync --accept --jobs 1").exits(0).says("fixed").says("pinned anew");
    let synced = project.read(GUARDS);
    assert!(!synced.contains("expected_failure") && synced.contains("Till.share() == "), "{synced}");
    mix(&project, &format!("format --check-formatted {GUARDS}")).exits(0);
}

const SHELF: &str = r#"defmodule Till.Application do
  use Application
  def start(_, _), do: Supervisor.start_link([], strategy: :one_for_one)
end

defmodule Shelf do
  use GenServer
  def start_link(_), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)
  def count, do: :ets.info(:shelf, :size)
  def forget, do: File.rm(Path.join(System.get_env("HOME"), ".shelf"))
  def init(nil), do: {:ok, :ets.new(:shelf, [:named_table])}
end
"#;

#[test]
fn a_guard_has_the_table_of_its_server_and_a_home_of_its_own() {
    let project = Project::with(&[("mix.exs", MIX), ("lib/shelf.ex", SHELF)]);
    project.ecg("run --cases 20 --jobs 1").exits(0);
    project.ecg("promote --all").exits(0);
    let guards = project.read("test/guard/shelf_test.exs");
    for part in ["Shelf.count() == 0", "put_variable(\"HOME\", File.cwd!())"] {
        assert!(guards.contains(part), "no {part} in:\n{guards}");
    }
}
