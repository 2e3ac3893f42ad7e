//! `ecg diff`: what a change did, and what is no change.

use serde_json::Value;

use crate::harness::{Project, SetUp, text};

const SOURCE: &str = include_str!("fixtures/changing.py");
const DIFF: &str = "diff --base HEAD --cases 600 --json";

fn committed(files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    project.git("init -q");
    project.git("add .");
    project.git("-c user.name=test -c user.email=test@example.invalid commit -qm base");
    project
}

pub fn confirmed(report: &Value) -> Vec<&str> {
    let changes = report["changes"].as_array().unwrap().iter().filter(|it| it["verdict"] == "confirmed");
    let mut targets: Vec<&str> = changes.map(|it| text(&it["target"])).collect();
    targets.sort_unstable();
    targets
}

#[test]
fn each_sort_of_difference_is_one_change() {
    let project = committed(&[("shop.py", SOURCE)]);
    project.edit("shop.py", "> 5000", ">= 5000");
    project.edit("shop.py", "LIMIT = 10", "LIMIT = 11");
    project.edit("shop.py", "raise ValueError", "raise KeyError");
    project.edit("shop.py", "return sorted(numbers)", "numbers.sort()\n    return list(numbers)");
    project.edit("shop.py", "    return name", "    warnings.warn(\"old\")\n    return name");
    project.edit("shop.py", "append(item)", "insert(0, item)");
    let report = project.ecg(DIFF).exits(1).json();
    let expected = ["shop:Pile.top", "shop:cap", "shop:check", "shop:fee", "shop:legacy", "shop:ordered"];
    assert_eq!(confirmed(&report), expected, "{report:#}");
    project.ecg(&format!("show {}", project.id("change", "shop:fee"))).says("fee(5000)").says("if cents >= 5000");
    assert_eq!(project.git("status --porcelain").stdout, " M shop.py\n");

    let ids =
        |report: &Value| report["changes"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect::<Vec<_>>();
    let again = project.ecg(&format!("{DIFF} --seed 5")).exits(1).json();
    assert!(ids(&report).iter().all(|id| ids(&again).contains(id)));
    assert_eq!(confirmed(&again), expected);
}

#[test]
fn a_hang_is_a_change() {
    let project = committed(&[("shop.py", SOURCE)]);
    project.edit("shop.py", "count > 0", "count != 0");
    project.ecg("diff shop:halve --base HEAD --cases 100").exits(1).says("halve(-1)");
}

#[test]
fn a_harmless_refactor_is_no_change() {
    let project = committed(&[("shop.py", SOURCE)]);
    project.ecg("diff --base HEAD").exits(0).says("No module's code differs");
    project
        .write("shop.py", &format!("# A comment.\n{}", SOURCE.replace("found", "seen").replace("> 5000", ">  5_000")));
    project.ecg("diff --base HEAD").exits(0).says("No module's code differs");

    let renamed = SOURCE.replace("_items", "_stack").replace("_Token", "_Mark").replace("negative", "below zero");
    project.write(
        "shop.py",
        &renamed.replace("hash(self._text)", "hash((1, self._text))").replace("set(text)", "{*text}"),
    );
    let report = project.ecg(DIFF).exits(0).json();
    assert_eq!(report["changes"], serde_json::json!([]));
    assert!(report["cases"].as_u64().unwrap() > 1000);
}

#[test]
fn a_change_shows_through_its_callers_and_is_fixed_when_it_is_undone() {
    let caller = "from _rates import rate\n\ndef tax(cents: int):\n    return cents * rate() // 100\n";
    let files = [("till.py", caller), ("_rates.py", "def rate():\n    return 20\n"), ("shop.py", SOURCE)];
    let project = committed(&files).under(SetUp::Docker);
    project.edit("_rates.py", "20", "21");
    let report = project.ecg(DIFF).exits(1).json();
    assert_eq!(confirmed(&report), ["till:tax"]);
    assert_eq!(report["targets"].as_array().unwrap().len(), 1);

    project.edit("_rates.py", "21", "20");
    assert_eq!(project.ecg(DIFF).exits(0).json()["fixed"][0], report["changes"][0]["id"]);
}

#[test]
fn lines_that_no_case_reached_are_named() {
    let project = committed(&[("shop.py", SOURCE)]);
    project.edit("shop.py", "return \"\"", "return \"?\"");
    project.ecg("diff --base HEAD --cases 50").exits(0).says("1 of 1 changed line").says("shop.py:36");
}

#[test]
fn a_module_that_one_side_cannot_import_costs_no_other() {
    let plain = "def one():\n    return 1\n";
    let project = committed(&[("shop.py", SOURCE), ("mended.py", "import nowhere\n"), ("spoilt.py", plain)]);
    project.write("mended.py", plain);
    project.write("fresh.py", "def two():\n    return 2\n");
    project.write("spoilt.py", "import nowhere\n");
    project.edit("shop.py", "499", "500");
    let output = project.ecg("diff --base HEAD --cases 50 --json").exits(1);
    assert!(confirmed(&output.json()).contains(&"shop:fee"));
    assert!(text(&output.target("mended")["reason"]).starts_with("in HEAD, "));
    assert!(text(&output.target("fresh")["reason"]).starts_with("it is new"));
    assert_eq!(output.json()["broken"][0], "spoilt");
}

#[test]
fn a_change_to_a_data_file_alone_is_found() {
    let source = "import json\nimport pathlib\n\n_RATES = json.loads(pathlib.Path(__file__).with_name(\"rates.json\").read_text())\n\n\n\
                  def tax(cents: int) -> int:\n    return cents * _RATES[\"tax\"] // 100\n";
    let project = committed(&[("shop.py", source), ("rates.json", "{\"tax\": 19}")]);
    project.edit("rates.json", "19", "21");
    assert_eq!(confirmed(&project.ecg(DIFF).exits(1).json()), ["shop:tax"]);
}
