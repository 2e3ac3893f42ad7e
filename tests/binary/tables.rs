//! Arrays, series and data frames.

use crate::harness::Project;

fn guards(project: &Project) -> String {
    project.files("tests/guard").into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

#[test]
fn the_report_has_its_three_bugs_and_green_guards() {
    let project = Project::copy_of("examples/pandas-report").with_frameworks();
    project.ecg("run --cases 300 --jobs 1").exits(1);
    let bugs = ["customer_names", "large_orders", "latest_price"].map(|name| format!("crash report.sales:{name}"));
    assert_eq!(project.bugs("confirmed"), bugs);
    assert_eq!(project.ecg("promote --all --json").exits(0).json()["skipped"], serde_json::json!([]));
    project.pytest("").exits(0).says("passed, 3 xfailed");
    let guards = guards(&project);
    for call in ["pd.testing.assert_frame_equal(", "pd.testing.assert_series_equal(", "np.testing.assert_allclose("] {
        assert!(guards.contains(call), "no {call} in {guards}");
    }
    project.edit(
        "report/sales.py",
        r#"orders["price"] * orders["quantity"]"#,
        r#"orders["price"] + orders["quantity"]"#,
    );
    project.pytest("-x").exits(1);
}

const PRICES: &str = r#"
import numpy as np

def doubled(df):
    return df["price"].to_numpy() * 2

def taxed(df):
    return df.eval("1 + 1") * df["".join(["n", "et"])].dropna().mean()

def spread(points):
    return np.abs(points[:, 0] - points[:, 1])

def cap(df):
    df["price"] = df["price"].fillna(0).clip(upper=3)
"#;

#[test]
fn a_function_that_takes_a_frame_and_gives_an_array_is_pinned_and_compared() {
    let project = Project::with(&[("prices.py", PRICES)]).with_frameworks();
    let run = project.ecg("run --cases 200 --jobs 1 --json").exits(0);
    for name in ["doubled", "taxed", "spread", "cap"] {
        assert_eq!(run.target(&format!("prices:{name}"))["status"], "explored");
    }
    project.ecg("promote --all").exits(0);
    project.pytest("").exits(0);
    let guards = guards(&project);
    for part in
        [r#""price": ["#, r#""net": ["#, "np.array([[", "np.testing.assert_", "pd.testing.assert_frame_equal(df"]
    {
        assert!(guards.contains(part), "no {part} in {guards}");
    }

    project.git("init -q");
    project.git("add prices.py");
    project.git("-c user.name=test -c user.email=test@example.com commit -qm first");
    project.edit("prices.py", "to_numpy() * 2", "to_numpy().reshape(-1, 1) * 2");
    project.edit("prices.py", "points[:, 0] - points[:, 1]", "points[:, 1] - points[:, 0]");
    project.pytest("-x").exits(1);
    project.ecg("diff --base HEAD --cases 100 --jobs 1").exits(1);
    let changes = project.evidence().into_iter().filter(|it| it["kind"] == "change" && it["verdict"] == "confirmed");
    let mut changed: Vec<_> = changes.map(|it| it["target"].to_string()).collect();
    changed.dedup();
    assert_eq!(changed, [r#""prices:doubled""#]);
}
