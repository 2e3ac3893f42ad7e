//! Reading schemas and recordings, and judging by them.

use std::path::Path;

use ecg_evidence::{Action, Argument, Misfit, Response, Shape, Step, Symbol, Value};
use ecg_lang::Api;
use serde_json::json;

use ecg_http::schema::{JSON, Schemas};
use ecg_http::settings::{Service, Settings};

/// The first file is the schema or the recording.
fn load(files: &[(&str, &str)]) -> Schemas {
    let (name, is_har) = (files[0].0.to_owned(), files[0].0.ends_with(".har"));
    let (openapi, har) = if is_har { (None, Some(name)) } else { (Some(name), None) };
    let services = vec![Service { name: "shop".into(), openapi, har, ..Service::default() }];
    let read = |path: &Path| files.iter().find(|it| path == Path::new(it.0)).map(|it| it.1.to_owned());
    Schemas::load(&Settings { services, ..Settings::default() }, &read, &mut |_, _| panic!("nothing is fetched"))
        .unwrap()
}

fn shop(operation: &str) -> Symbol {
    Symbol::new("shop", operation)
}

fn labels(schemas: &Schemas) -> Vec<&'static str> {
    let mut labels: Vec<_> = schemas.catalog().targets.iter().map(|it| it.label()).collect();
    labels.sort_unstable();
    labels
}

fn answer(status: u16, text: &str) -> Response {
    let headers = vec![("content-type".into(), "application/json; charset=utf-8".into())];
    Response { status, headers, text: text.into(), ..Response::default() }
}

const OPENAPI: &str = r##"
openapi: 3.0.3
servers: [{url: "https://{host}/api/{version}/", variables: {host: {default: example.com}, version: {default: v2}}}]
paths:
  /items:
    post:
      requestBody: {required: true, content: {application/json: {schema: {$ref: "parts/item.yaml"}}}}
      responses:
        201:
          content: {application/json: {schema: {$ref: "parts/item.yaml"}}}
          links: {read: {operationId: read, parameters: {id: "$response.body#/id"}}}
  /items/new: {get: {responses: {}}}
  /items/{id}: {get: {operationId: read, parameters: [{name: id, in: path, schema: {type: integer}}]}}
  /remote: {get: {responses: {200: {$ref: "https://example.com/answers.yaml#/ok"}}}}
  /outside: {get: {responses: {200: {$ref: "../../parts/item.yaml"}}}}
  /missing: {get: {parameters: [{$ref: "#/components/nothing"}]}}
  /loop: {get: {parameters: [{$ref: "#/components/a"}]}}
components: {a: {$ref: "#/components/b"}, b: {$ref: "#/components/a"}}
"##;
const ITEM: &str = r#"
type: object
required: [id, count]
properties:
  id: {type: integer, readOnly: true}
  count: {type: integer, minimum: 0, exclusiveMinimum: true}
  note: {type: string, nullable: true, maxLength: 3}
  country: {enum: [no, se]}
  parts: {type: array, items: {$ref: "item.yaml"}}
"#;

fn example() -> Schemas {
    load(&[("api.yaml", &format!("\u{feff}{}", OPENAPI.replace('\n', "\r\n"))), ("parts/item.yaml", ITEM)])
}

#[test]
fn a_broken_reference_costs_only_its_operation() {
    let schemas = example();
    assert_eq!(labels(&schemas), ["GET /items/new", "GET /items/{id}", "POST /items"]);
    let why = |operation| &schemas.broken().iter().find(|it| it.0 == shop(operation)).unwrap().1;
    assert!(why("GET /remote").contains("fetches no remote") && why("GET /outside").contains("in the project"));
    assert!(why("GET /missing").contains("not there") && why("GET /loop").contains("only to itself"));
    let links = &schemas.operation(shop("POST /items")).unwrap().links;
    assert_eq!(*links, [("/id".to_owned(), shop("GET /items/{id}"), "path:id".into())]);
}

#[test]
fn a_request_keeps_the_prefix_and_knows_when_another_route_answers() {
    let routes = example().routes;
    let sent = |id: &str| routes.request_of(shop("GET /items/{id}"), &[("path:id", id.into())]);
    assert_eq!((&*sent("a b").target, sent("a b").is_astray), ("/api/v2/items/a%20b", false));
    assert!(["", "a/b", "..", "new"].iter().all(|id| sent(id).is_astray));
}

#[test]
fn requests_and_responses_are_judged_by_their_own_fields() {
    let (schemas, post) = (example(), shop("POST /items"));
    let allows = |count: Value| {
        let body = Value::Map(vec![(Value::text("count"), count), (Value::text("country"), Value::text("no"))]);
        let arguments = vec![Argument { name: Some("body".into()), value: body }];
        schemas.allows(&Step { arguments, ..Step::new(Action::Call(post), []) })
    };
    assert_eq!(
        [Value::Int(1), Value::pick(0, "/id"), Value::Int(0), Value::text("1")].map(allows),
        [true, true, false, false]
    );

    let misfit = |status, text| schemas.misfit(post, &answer(status, text));
    let part = |pointer: &str, keyword: &str, value: &str| {
        Some(Misfit::Body { pointer: pointer.into(), keyword: keyword.into(), value: value.into() })
    };
    assert_eq!(misfit(201, r#"{"id": 1, "count": 1, "note": null}"#), None);
    assert_eq!(
        misfit(201, r#"{"id": 1, "count": 1, "parts": [{"count": 1}]}"#),
        part("/parts/*", "required", r#"["id"]"#)
    );
    assert_eq!(misfit(201, r#"{"id": 1, "count": 1, "note": 7}"#), part("/note", "type", r#"["null","string"]"#));
    assert_eq!(misfit(201, r#"{"id": 1, "count": 1, "note": "long"}"#), part("/note", "maxLength", "3"));
    assert_eq!(misfit(201, "{"), Some(Misfit::NotJson));
    assert_eq!(misfit(404, "{}"), Some(Misfit::Status(vec!["201".into()])));
    assert_eq!(schemas.misfit(post, &Response { is_astray: true, ..answer(404, "{}") }), None);
}

#[test]
fn swagger_has_its_own_forms_and_lists() {
    let text = json!({"swagger": "2.0", "host": "example.com", "basePath": "/v1", "paths": {"/notes": {"post": {
        "parameters": [
            {"name": "tags", "in": "query", "type": "array", "items": {"type": "string"}},
            {"name": "size", "in": "formData", "type": "integer", "required": true, "maximum": 9},
        ],
        "responses": {"200": {"schema": {"type": "array"}}},
    }}}});
    let (schemas, post) = (load(&[("api.json", &text.to_string())]), shop("POST /notes"));
    let request = schemas.routes.request_of(post, &[("query:tags", json!(["a", "b"])), ("body", json!({"size": 2}))]);
    assert_eq!((&*request.target, request.body.as_deref()), ("/v1/notes?tags=a,b", Some("size=2")));
    let Shape::Record(fields) = &schemas.catalog().signatures[&post].parameters[1].shapes[0].shape else { panic!() };
    assert_eq!((&fields[0].shape, fields[0].required), (&Shape::Int { min: None, max: Some(9) }, true));
    assert!(schemas.misfit(post, &answer(200, "[]")).is_none() && schemas.misfit(post, &answer(200, "{}")).is_some());
}

#[test]
fn a_recording_gives_operations_and_no_credential() {
    let entry = |method: &str, url: &str, sent: serde_json::Value, answered: serde_json::Value| {
        let headers = [
            ("Authorization", "Bearer hidden-a"),
            ("Cookie", "s=hidden-b"),
            ("X-Api-Key", "hidden-c"),
            ("X-Echo", "hidden-b"),
        ];
        let data = |body: serde_json::Value| json!({"mimeType": JSON, "text": body.to_string()});
        let headers = headers.map(|(name, value)| json!({"name": name, "value": value}));
        json!({"request": {"method": method, "url": url, "headers": headers, "postData": data(sent)}, "response": {"content": data(answered)}})
    };
    let entries = [
        entry(
            "POST",
            "https://example.com/login",
            json!({"user": {"password": "hidden"}}),
            json!({"token": "hidden-d"}),
        ),
        entry("POST", "https://example.com/orders?access_token=hidden-e", json!({"sku": "tea"}), json!({"id": 41})),
        entry("GET", "https://example.com/orders/41", json!(null), json!({})),
        entry("GET", "https://example.com/resets/hidden-d", json!(null), json!({})),
        entry("GET", "https://other.example.com/track", json!(null), json!({})),
    ];
    let schemas = load(&[("visit.har", &json!({"log": {"entries": entries}}).to_string())]);
    assert_eq!(labels(&schemas), ["GET /orders/{order_id}", "GET /resets/{reset_id}", "POST /login", "POST /orders"]);
    let all = format!("{:?} {:?}", schemas.catalog(), schemas.routes);
    assert!(all.contains("tea") && !all.contains("hidden") && !all.contains("example.com"), "{all}");
    let links = &schemas.operation(shop("POST /orders")).unwrap().links;
    assert_eq!(*links, [("/id".to_owned(), shop("GET /orders/{order_id}"), "path:order_id".into())]);
}
