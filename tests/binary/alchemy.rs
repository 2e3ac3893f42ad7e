//! SQLAlchemy and FastAPI: routes are called directly, on a database that is never the user's.

use crate::harness::Project;

const OWN_ROW: &str = "import notes.store\nnotes.store.register('Kept' + 'Private')\n";

#[test]
fn a_function_saves_a_row_and_neither_ecg_nor_its_guards_touch_the_users_database() {
    let project = Project::copy_of("tests/binary/fixtures/notes-api").with_frameworks();
    project.write("fill.py", OWN_ROW);
    project.plain("python", "fill.py").exits(0);
    let database = project.root().join("notes.db");
    let before = std::fs::read(&database).unwrap();

    project.ecg("run notes --cases 40").exits(1);
    assert_eq!(project.bugs("confirmed"), ["crash notes.routes:star_note"]);
    assert!(!project.files(".ecg/evidence").values().any(|it| String::from_utf8_lossy(it).contains("KeptPrivate")));

    project.ecg("promote --all").exits(0);
    let guards = project.read("tests/guard/test_notes_routes_guard.py");
    for words in
        ["throwaway.stored(Note", "throwaway.saved(", "count_pages(", "throwaway.async_session(", "HTTPException"]
    {
        assert!(guards.contains(words), "no {words} in {guards}");
    }
    assert!(project.read("tests/guard/test_notes_store_guard.py").contains("throwaway.stored(Author"));
    project.pytest("tests/guard").exits(0);
    assert_eq!(std::fs::read(&database).unwrap(), before);

    // The project's own tests find the tables of an import that a guard made first.
    std::fs::remove_file(&database).unwrap();
    project.write("tests/test_own.py", "import notes.store\n\ndef test_own():\n    notes.store.register('a')\n");
    project.pytest("tests/guard tests/test_own.py").exits(0);

    // Not even the import creates it.
    std::fs::remove_file(&database).unwrap();
    project.edit("notes/routes.py", "    db.delete(note)\n", "");
    project.pytest("tests/guard").exits(1).says("delete_note");
    assert!(!database.exists());
}
