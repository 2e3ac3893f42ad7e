use std::fs;
use std::path::PathBuf;

use ecg_evidence::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

struct Project {
    folder: TempDir,
    store: Store,
}

impl Project {
    fn with(packages: impl IntoIterator<Item = Evidence>) -> Self {
        let folder = TempDir::new().unwrap();
        let project = Self { store: Store::open(folder.path()), folder };
        packages.into_iter().for_each(|evidence| project.put(evidence).unwrap());
        project
    }

    fn put(&self, evidence: Evidence) -> Result<(), StoreError> {
        self.store.update(&evidence.id.clone(), |_| Ok((evidence, Vec::new()))).map(drop)
    }

    fn record(&self, id: &str) -> PathBuf {
        self.folder.path().join(Store::folder(id)).join("evidence.ron")
    }

    fn ids(&self) -> Vec<String> {
        self.store.list().unwrap().evidence.into_iter().map(|evidence| evidence.id).collect()
    }
}

fn call(value: Value) -> Step {
    Step::new(Action::Call("shop:total".into()), [value])
}

fn pin(id: &str, verdict: Verdict) -> Evidence {
    Evidence {
        version: FORMAT,
        id: id.to_owned(),
        target: "shop:total".into(),
        summary: String::new(),
        verdict,
        reason: String::new(),
        review: None,
        proposed: None,
        requested: None,
        imported: false,
        world: World::default(),
        steady_under: vec![Conditions::baseline()],
        body: Body::Pin(Pins::default()),
    }
}

fn bug(id: &str, verdict: Verdict, rank: u32, value: Value) -> Evidence {
    let text = String::new;
    let bug = Bug {
        cause: Cause { oracle: Oracle::Crash, function: text(), statement: text(), error: text() },
        rule: text(),
        ground: text(),
        risk: text(),
        expected: text(),
        actual: text(),
        case: Case::of(call(value.clone())),
        observation: Observation { outcomes: vec![Outcome::Returned(value)], ..Observation::default() },
        original: Case::default(),
        basis: Basis::Declared,
        site: None,
        rank,
        flake: None,
        label: None,
        broke_in: None,
        libraries: Vec::new(),
    };
    Evidence { body: Body::Bug(Box::new(bug)), ..pin(id, verdict) }
}

#[test]
fn reading_creates_nothing_and_the_first_write_ignores_itself_in_git() {
    let project = Project::with([]);
    assert!(project.ids().is_empty() && project.store.corpus("shop").is_empty());
    assert_eq!(project.store.get("pin-1").unwrap(), None);
    project.store.remove("pin-1").unwrap();
    assert_eq!(project.store.clean().unwrap(), 0);
    assert_eq!(fs::read_dir(&project.folder).unwrap().count(), 0);

    project.put(pin("pin-1", Verdict::Pending)).unwrap();
    assert_eq!(fs::read_to_string(project.folder.path().join(".ecg/.gitignore")).unwrap(), "*\n");
}

#[test]
fn the_most_believable_is_listed_first() {
    let project = Project::with([
        bug("bug-0", Verdict::Suspect, 0, Value::Null),
        pin("pin-0", Verdict::Confirmed),
        bug("bug-1", Verdict::Confirmed, 7, Value::Null),
        bug("bug-3", Verdict::Confirmed, 2, Value::Null),
        bug("bug-2", Verdict::Confirmed, 2, Value::Null),
    ]);
    assert_eq!(project.ids(), ["bug-2", "bug-3", "bug-1", "pin-0", "bug-0"]);
    project.store.remove("bug-3").unwrap();
    assert_eq!(project.ids(), ["bug-2", "bug-1", "pin-0", "bug-0"]);
}

#[test]
fn an_id_is_found_by_any_start_that_is_unique() {
    let project = Project::with(["pin-3f2a0000", "pin-3f990000"].map(|id| pin(id, Verdict::Pending)));
    for typed in ["pin-3f2a0000", "pin-3f2", "3f2", ".ecg/evidence/pin-3f2a0000/"] {
        assert_eq!(project.store.find(typed).unwrap().id, "pin-3f2a0000");
    }
    let hint = |typed| project.store.find(typed).unwrap_err().hint().unwrap();
    assert_eq!(hint("pin-3f"), "type more of one, such as pin-3f2a0000, pin-3f990000");
    assert_eq!(hint("pin-3f2b0000"), "did you mean `pin-3f2a0000`?");
    assert_eq!(hint(""), "`ecg list --all` shows every id");
}

#[test]
fn a_damaged_package_is_named_hides_nothing_and_is_kept_when_replaced() {
    let endless = format!("(version: 1, extra: {}", "[".repeat(100_000));
    for damage in [b"(version: 1, id: ".as_slice(), b"", b"\xff\xfe", endless.as_bytes()] {
        let project = Project::with(["pin-1", "pin-2"].map(|id| pin(id, Verdict::Pending)));
        fs::write(project.record("pin-1"), damage).unwrap();
        assert_eq!(project.ids(), ["pin-2"]);
        let unreadable = project.store.list().unwrap().unreadable;
        assert_eq!(unreadable[0].to_string(), "the evidence package `.ecg/evidence/pin-1` is damaged");

        project.put(pin("pin-1", Verdict::Pending)).unwrap();
        assert_eq!(project.ids(), ["pin-1", "pin-2"]);
        assert_eq!(fs::read(project.record("pin-1").with_extension("ron.damaged")).unwrap(), damage);
    }
}

#[test]
fn a_package_from_a_newer_format_is_never_overwritten_or_removed() {
    let project = Project::with([pin("pin-1", Verdict::Pending)]);
    let newer = "(version: 99, id: \"pin-1\", body: Change((before: Some([1, 2]))))";
    fs::write(project.record("pin-1"), newer).unwrap();
    assert!(matches!(project.put(pin("pin-1", Verdict::Pending)), Err(StoreError::Newer { version: 99, .. })));
    assert!(matches!(project.store.remove("pin-1"), Err(StoreError::Newer { .. })));
    assert_eq!(fs::read_to_string(project.record("pin-1")).unwrap(), newer);
}

#[test]
fn what_a_kill_leaves_half_written_is_no_package() {
    let project = Project::with([pin("pin-1", Verdict::Pending)]);
    fs::rename(project.record("pin-1"), project.record("pin-1").with_file_name(".draft")).unwrap();
    let listing = project.store.list().unwrap();
    assert!(listing.evidence.is_empty() && listing.unreadable.is_empty());
}

#[test]
fn updates_at_the_same_time_lose_nothing() {
    let project = Project::with([pin("pin-1", Verdict::Pending)]);
    let add_a_letter = |earlier: Option<Evidence>| {
        let mut evidence = earlier.unwrap();
        evidence.reason.push('x');
        Ok((evidence, Vec::new()))
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let store = Store::open(project.folder.path());
            scope.spawn(move || (0..25).for_each(|_| drop(store.update("pin-1", add_a_letter).unwrap())));
        }
    });
    assert_eq!(project.store.find("pin-1").unwrap().reason.len(), 100);
}

#[test]
fn a_damaged_corpus_is_empty_and_cleaning_keeps_evidence() {
    let project = Project::with([pin("pin-1", Verdict::Pending)]);
    project.store.save_corpus("shop", &[Case::of(call(Value::Null))]).unwrap();
    let file = fs::read_dir(project.folder.path().join(".ecg/corpus")).unwrap().next().unwrap().unwrap().path();
    let other_version = fs::read_to_string(&file).unwrap().replace("version:1", "version:2");
    for text in [other_version.as_str(), "(version"] {
        fs::write(&file, text).unwrap();
        assert_eq!(project.store.corpus("shop"), []);
    }
    let index = fs::metadata(project.folder.path().join(".ecg/cache/summaries-1.jsonl")).unwrap().len();
    assert_eq!(project.store.clean().unwrap(), 8 + index);
    assert!(!file.exists());
    assert_eq!(project.ids(), ["pin-1"]);
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::Int),
        any::<i128>().prop_map(|number| Value::integer(number.into())),
        prop::num::f64::ANY.prop_map(Value::float),
        vec(any::<char>(), 0..8).prop_map(|letters| Value::Text(letters.into_iter().collect())),
        vec(any::<u8>(), 0..8).prop_map(Value::Bytes),
    ];
    let wrap = |inner: Value, (wrapper, beside): (u8, Value)| match wrapper {
        0 => Value::List(vec![inner, beside]),
        1 => Value::Tuple(vec![inner]),
        2 => Value::Set(vec![inner]),
        3 => Value::Map(vec![(beside, inner)]),
        4 => Value::Callback(Box::new(inner)),
        5 => Value::make(call(inner)),
        _ => {
            let (class, views) = ("shop:Cart".into(), vec![(Access::Key(beside), inner)]);
            Value::Object(Box::new(Object { class, public: true, ancestors: vec![], callable: false, views }))
        }
    };
    vec((0..7u8, leaf), 0..=50).prop_map(move |layers| layers.into_iter().fold(Value::Bool(true), wrap))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn deeply_nested_values_come_back_as_they_went_in(value in values()) {
        let evidence = bug("bug-1", Verdict::Confirmed, 0, value.clone());
        let project = Project::with([evidence.clone()]);
        prop_assert_eq!(project.store.get("bug-1").unwrap(), Some(evidence));

        let cases = [Case::of(call(value))];
        project.store.save_corpus("GET /carts/{id}", &cases).unwrap();
        prop_assert_eq!(project.store.corpus("GET /carts/{id}"), cases);
    }
}

#[test]
fn summaries_follow_whatever_touches_the_store() {
    let project = Project::with([]);
    (0..300).for_each(|nth| project.put(pin(&format!("pin-{nth:08x}"), Verdict::Confirmed)).unwrap());
    project.put(bug("bug-1", Verdict::Suspect, 0, Value::Null)).unwrap();
    let agrees = |unreadable: usize| {
        let (summaries, errors) = project.store.summaries().unwrap();
        assert_eq!(summaries, project.store.list().unwrap().evidence.iter().map(Summary::from).collect::<Vec<_>>());
        assert_eq!(errors.len(), unreadable);
    };
    let index = project.folder.path().join(".ecg/cache/summaries-1.jsonl");
    let written = fs::read_to_string(&index).unwrap();
    fs::write(&index, written.replace("shop:total", "from:index")).unwrap();
    assert!(project.store.summaries().unwrap().0.iter().all(|it| it.target.as_str() == "from:index"));
    fs::write(&index, &written).unwrap();

    let text = fs::read_to_string(project.record("pin-00000001")).unwrap();
    fs::write(project.record("pin-00000001"), text.replace("confirmed", "duplicate")).unwrap();
    fs::write(project.record("pin-00000002"), "(").unwrap();
    fs::remove_file(project.record("pin-00000003")).unwrap();
    fs::create_dir(project.record("pin-copied").parent().unwrap()).unwrap();
    fs::write(project.record("pin-copied"), text.replace("pin-00000001", "pin-copied")).unwrap();
    project.put(pin("pin-00000004", Verdict::Flaky)).unwrap();
    agrees(1);
    assert!(fs::read_to_string(&index).unwrap().starts_with(&written));

    fs::write(&index, "torn").unwrap();
    agrees(1);
    assert_eq!(fs::read_to_string(&index).unwrap().lines().count(), 300);
}

#[test]
fn a_bundle_holds_one_package_and_nothing_else() {
    use tar::EntryType::{Link, Regular, Symlink};
    let project = Project::with([]);
    project.put(pin("pin-0000abcd", Verdict::Confirmed)).unwrap();
    let (record, file) = (fs::read_to_string(project.record("pin-0000abcd")).unwrap(), project.folder.path().join("x"));
    let refusal = |record: &str, more: &[(&str, tar::EntryType, &str)]| {
        let packed = flate2::write::GzEncoder::new(fs::File::create(&file).unwrap(), flate2::Compression::none());
        let mut archive = tar::Builder::new(packed);
        for (name, kind, text) in [("p/evidence.ron", Regular, record)].iter().chain(more) {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(text.len() as u64);
            header.set_cksum();
            archive.append(&header, text.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap();
        Package::of_bundle(&file).err().map(|error| std::error::Error::source(&error).unwrap().to_string())
    };
    assert_eq!(refusal(&record, &[("p/traces/a.txt", Regular, "a")]), None);
    let large = " ".repeat(32 << 20);
    for (entry, why) in [
        (("p/../a.md", Regular, ""), "no place"),
        (("p/traces/../../a.md", Regular, ""), "no place"),
        (("/a.md", Regular, ""), "outside"),
        (("q/a.md", Regular, ""), "outside"),
        (("p/traces", Symlink, ""), "link"),
        (("p/a.md", Link, ""), "link"),
        (("p/evidence.ron", Regular, ""), "twice"),
        (("p/a.md", Regular, &large), "at most"),
    ] {
        assert!(refusal(&record, &[entry]).unwrap().contains(why), "{}", entry.0);
    }
    let names: Vec<String> = (0..256).map(|nth| format!("p/{nth}.md")).collect();
    assert!(
        refusal(&record, &Vec::from_iter(names.iter().map(|it| (&**it, Regular, "")))).unwrap().contains("at most")
    );
    for (from, to, why) in [
        ("pin-0000abcd", "../../a", "not the id"),
        ("version: 1", "version: 9", "newer"),
        ("shop:", "../a:", "outside"),
    ] {
        assert!(refusal(&record.replace(from, to), &[]).unwrap().contains(why), "{to}");
    }

    let bytes = project.store.package("pin-0000abcd").unwrap().bundle().unwrap();
    fs::write(&file, &bytes).unwrap();
    assert_eq!(Package::of_bundle(&file).unwrap().evidence, pin("pin-0000abcd", Verdict::Confirmed));
    fs::write(&file, &bytes[..bytes.len() - 4]).unwrap();
    assert!(Package::of_bundle(&file).is_err());
    std::os::unix::fs::symlink(&file, project.record("pin-0000abcd").with_file_name("a.md")).unwrap();
    assert!(project.store.package("pin-0000abcd").is_err());
}
