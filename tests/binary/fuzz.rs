//! No file that ecg is handed makes it panic.

#[path = "../fuzz/damage.rs"]
mod damage;

use ecg_evidence::{Package, Store, Summary};
use ecg_guard::Lock;
use ecg_http::schema::Schemas;
use ecg_http::settings::{Service, Settings};

use crate::harness::Project;
use crate::samples::samples;

fn survives(start: &str, read: impl Fn(&str) -> bool) {
    damage::survives(&Vec::from_iter(samples(start).values().map(String::as_str)), read);
}

#[test]
fn imported_evidence() {
    let project = Project::with(&[]);
    survives("evidence-", |text| {
        project.write("evidence.ron", text);
        let Ok(package) = Package::of_folder(&project.root()) else { return false };
        _ = Summary::from(&package.evidence);
        std::fs::write(project.beside("bundle"), package.bundle().unwrap()).unwrap();
        assert!(Package::of_bundle(&project.beside("bundle")).unwrap().evidence == package.evidence);
        true
    });
}

#[test]
fn journals_and_locks() {
    let project = Project::with(&[]);
    survives("journal-", |text| {
        project.write(".ecg/journal.jsonl", text);
        Store::open(&project.root()).read_journal().unwrap().unreadable == 0
    });
    survives("lock-", |text| {
        let Ok(lock) = Lock::parse(text) else { return false };
        assert_eq!(Lock::parse(&lock.text()).unwrap().guards.len(), lock.guards.len());
        true
    });
}

#[test]
fn schemas_and_recordings() {
    let recording = r#"{"log": {"entries": [{"request": {"method": "POST", "url": "http://localhost:80/notes/12?q=%C3%A9&n=1",
        "headers": [{"name": "Authorization", "value": "Bearer abc"}, {"name": "Cookie", "value": "a=b; c=d"}],
        "postData": {"mimeType": "application/json", "text": "{\"text\": [1, 2.5], \"password\": \"x\"}"}},
        "response": {"status": 201, "content": {"mimeType": "application/json", "text": "{\"id\": 12}"}}}]}}"#;
    let place = || Some("file".to_owned());
    for (sample, service) in [
        (include_str!("../../examples/web-shop/payments.yaml"), Service { openapi: place(), ..Service::default() }),
        (recording, Service { har: place(), ..Service::default() }),
    ] {
        let settings = Settings { services: vec![Service { name: "shop".into(), ..service }], ..Settings::default() };
        damage::survives(&[sample], |text| {
            Schemas::load(&settings, &|_| Some(text.to_owned()), &mut |_, _| panic!("nothing is fetched")).is_ok()
        });
    }
}
