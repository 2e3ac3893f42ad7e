//! Mix projects: umbrellas, dependencies, and code that does not compile.

use crate::harness::{Project, SetUp, text};

under_every_set_up!(a_broken_file_costs_only_the_modules_that_need_it);

fn manifest(name: &str, settings: &str) -> String {
    format!("defmodule Mix.{name} do\n  use Mix.Project\n  def project, do: [version: \"1.0.0\", {settings}]\nend\n")
}

fn module(name: &str, body: &str) -> String {
    format!("defmodule {name} do\n  @spec total(0..9) :: integer()\n  def total(count), do: {body}\nend\n")
}

/// There is no Hex, and under Landlock alone no socket either.
fn a_broken_file_costs_only_the_modules_that_need_it(set_up: SetUp) {
    let project = Project::with(&[
        ("mix.exs", &manifest("Shop", r#"app: :shop, elixirc_paths: ["core"], deps: [{:rates, "~> 1.0"}]"#)),
        ("deps/rates/mix.exs", &manifest("Rates", "app: :rates")),
        ("deps/rates/lib/rates.ex", &module("Rates", "count * 2")),
        ("config/config.exs", "import Config\nconfig :shop, free: if(config_env() == :test, do: 6, else: -1)\n"),
        ("core/cart.ex", &module("Cart", "div(100, Rates.total(count) - Application.fetch_env!(:shop, :free))")),
        ("core/broken.ex", &module("Broken", "nowhere(count)")),
        ("core/cut.ex", "defmodule Cut do\n  def total(count) do\n"),
        ("core/needy.ex", &module("Needy", "Broken.total(count)")),
    ])
    .under(set_up);
    std::fs::write(project.root().join("core/wide.ex"), crate::limits::utf16(&module("Wide", "count"))).unwrap();
    let run = project.ecg("explore --cases 40 --jobs 1 --json");
    assert_eq!(run.target("Cart:total/1")["status"], "explored");
    assert!(text(&run.target("Broken")["reason"]).contains("core/broken.ex:3"));
    let wide = run.target("Wide");
    assert!(text(&wide["reason"]).contains("encoding"), "{wide}");
    assert!(text(&run.target("Needy")["reason"]).starts_with("it needs core/broken.ex"));
    assert!(text(&project.entry("bug", "Cart:total/1")["summary"]).contains("ArithmeticError"));
    assert!(!project.root().join("_build").exists());
}

#[test]
fn a_dependency_that_is_missing_or_native_is_named_with_its_command() {
    let project = Project::with(&[
        ("mix.exs", &manifest("Shop", r#"app: :shop, deps: [{:fast, "~> 1.0"}]"#)),
        ("lib/cart.ex", &module("Cart", "count")),
    ]);
    let run = || project.ecg("explore --cases 5 --jobs 1");
    run().says("the dependency fast is not there").says("mix deps.get");
    project.write("deps/fast/mix.exs", &manifest("Fast", "app: :fast, compilers: [:elixir_make]"));
    run().says("the dependency fast has native code").says("MIX_ENV=test mix deps.compile");
    project.write("_build/dev/lib/fast/ebin/fast.app", "{application, fast, [{vsn, \"1.0.0\"}]}.\n");
    run().exits(0);
}

#[test]
fn a_change_in_one_application_of_an_umbrella_shows_in_another() {
    let shared = r#"config_path: "../../config/config.exs", deps_path: "../../deps""#;
    let project = Project::with(&[
        ("mix.exs", &manifest("All", r#"apps_path: "apps""#)),
        ("config/config.exs", "import Config\n"),
        ("apps/rates/mix.exs", &manifest("Rates", &format!("app: :rates, {shared}"))),
        ("apps/rates/lib/rates.ex", &module("Rates", "count * 2")),
        (
            "apps/shop/mix.exs",
            &manifest("Shop", &format!("app: :shop, deps: [{{:rates, in_umbrella: true}}], {shared}")),
        ),
        ("apps/shop/lib/cart.ex", &module("Cart", "Rates.total(count) + 1")),
    ]);
    for command in ["init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm first"] {
        project.git(command);
    }
    project.edit("apps/rates/lib/rates.ex", "* 2", "* 3");
    project.ecg("diff Cart --base HEAD --cases 20 --jobs 1").exits(1);
    assert_eq!(project.entry("change", "Cart:total/1")["verdict"], "confirmed");
}
