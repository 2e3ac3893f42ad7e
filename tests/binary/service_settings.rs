//! Services in ecg.ron, and their schemas.

use crate::harness::Project;

#[test]
fn a_mistake_in_the_services_is_shown_with_what_to_try() {
    let project = Project::with(&[("api.yaml", "openapi: 3.0.0\npaths: {/orders: {post: {}}}\n")]);
    let service = |name: &str, rest: &str| format!(r#"(name: "{name}", command: ["./serve", "{{port}}"], {rest})"#);
    let shop = service("shop", r#"openapi: "api.yaml""#);
    let invariant = |rule: &str| {
        format!(r#"{shop}], invariants: [(name: "stock", read: {{"all": (send: "GET /")}}, holds: "{rule}")"#)
    };
    for (services, words) in [
        (service("shop", r#"needs: ["bd"]"#) + r#", (name: "db", kind: postgres)"#, "there is no service `bd`"),
        (service("a", r#"needs: ["b"]"#) + "," + &service("b", r#"needs: ["a"]"#), "a -> b -> a"),
        (r#"(name: "shop", command: ["./serve"])"#.to_owned(), "`shop` has no port"),
        (service("shop", r#"openapi: "https://example.com/api.json""#), "ecg does not fetch"),
        (service("shop", r#"openapi: "lost.yaml""#), "cannot find `lost.yaml`"),
        (invariant("all.size( >"), "is not CEL"),
        (invariant("al.all(it, it > 0)"), "uses `al`"),
    ] {
        project.write("ecg.ron", &format!("\u{feff}(\r\n  services: [{services}],\r\n)\r\n"));
        project.ecg("run").exits(2).says("ecg.ron:2:").says(words).says("hint:");
    }
    project.write("ecg.ron", &format!("(services: [{shop}])"));
    crate::harness::Output::of(project.command("run").arg("POST /order")).exits(2).says("did you mean `POST /orders`?");
}
