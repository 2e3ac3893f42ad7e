//! Guards under unittest, Django's runner and pytest-django.

use crate::harness::Project;

const FEES: &str = r#"import os


def fee(amount: int) -> int:
    if amount < 0:
        raise ValueError("negative")
    return 10 if amount < 1000 else 25


def third(amount: int) -> float:
    return (amount % 5 + 1) / 7


def mean(values: list[int]) -> float:
    return sum(values) // len(values) + 0.5


def region() -> str:
    return os.environ.get("REGION", "north").upper()


def save(count: int) -> int:
    with open("count.txt", "w") as file:
        return file.write(str(count % 100))
"#;
const GUARDS: &str = "tests/guard/test_fees_guard.py";

fn without_pytest(files: &[(&str, &str)]) -> Project {
    let mut project = Project::with(files);
    let bare = project.beside("bare");
    project.plain("python", &format!("-m venv --without-pip {}", bare.display())).exits(0);
    project.environment = bare;
    project
}

#[test]
fn unittest_guards_need_no_pytest_and_are_defended() {
    let project = without_pytest(&[("fees.py", FEES)]);
    project.ecg("run --cases 150 --jobs 1").exits(1);
    project.ecg("promote --all --runner pytest").exits(2).says("pytest is not installed");
    let promoted = project.ecg("promote --all").exits(0).says("python -m unittest");
    assert!(!promoted.stdout.contains("left out"), "{}", promoted.stdout);
    let text = project.read(GUARDS);
    for words in [
        "class TestFee(unittest.TestCase):",
        "with self.assertRaises(ValueError):",
        "self.assertAlmostEqual(",
        "@unittest.expectedFailure",
        "mock.patch.dict(os.environ",
        "with temporary_folder():",
    ] {
        assert!(text.contains(words), "no `{words}` in\n{text}");
    }
    assert!(!text.contains("pytest"), "{text}");
    project.plain("python", "-W error -m unittest").exits(0).says("expected failures=1");
    assert!(!project.root().join("count.txt").exists());
    project.ecg("guard check").exits(0);

    project.write(GUARDS, &text.replace("self.assertEqual(fee(", "self.assertGreaterEqual(1000 + fee("));
    project.ecg("guard check").exits(1).says("weakened");
    project.write(GUARDS, &text);

    project.edit("fees.py", "else 25", "else 30");
    project.edit("fees.py", "raise ValueError(\"negative\")", "return 0");
    project.edit("fees.py", "// len(values)", "// max(len(values), 1)");
    project.plain("python", "-m unittest").exits(1).says("unexpected successes=1");
    project.ecg("guard sync --accept").exits(0);
    let text = project.read(GUARDS);
    assert!(text.contains(", 30)") && !text.contains("expectedFailure") && !text.contains("pytest"), "{text}");
    project.plain("python", "-m unittest").exits(0);

    let region = project.id("pin", "fees:region");
    project.ecg(&format!("guard retire {region} --why unused")).exits(0);
    assert!(!project.read(GUARDS).contains("TestRegion"));
    project.plain("python", "-m unittest").exits(0);
    project.ecg("guard check").exits(0);
}

#[test]
fn unittest_guards_leave_discovery_alone_and_set_the_application_up() {
    let code = "import os\nimport registry\n\nRATE = int(os.environ['RATE']) + registry.known['base']\n\n\n\
                def price(count: int) -> int:\n    return count * RATE\n";
    let own =
        "import unittest\nimport helpers\n\nclass Own(unittest.TestCase):\n    def test_it(self):\n        pass\n";
    let project = Project::with(&[
        ("prices.py", code),
        ("registry.py", "known = {}\n\n\ndef fill():\n    known['base'] = 1\n"),
        (".env.example", "RATE=3\n"),
        ("ecg.ron", "(setup: \"registry:fill\")"),
        ("tests/helpers.py", ""),
        ("tests/test_own.py", own),
    ]);
    project.ecg("run prices --cases 50 --jobs 1").exits(0);
    project.ecg("promote --all --runner unittest").exits(0);
    assert!(!project.root().join("tests/__init__.py").exists());
    project.plain("python", "-m unittest discover -v -s tests").exits(0).says("Own").says("TestPrice");
    project.ecg("guard check").exits(0);
}

#[test]
fn stand_in_variables_are_kept_from_the_projects_own_tests() {
    let code =
        "import os\n\nRATE = int(os.environ['RATE'])\n\n\ndef price(count: int) -> int:\n    return count * RATE\n";
    let own = "import os\n\nSEEN = os.environ.get('RATE')\n\n\n\
               def test_own():\n    assert (SEEN, os.environ.get('RATE')) == (None, None)\n";
    let project = Project::with(&[("prices.py", code), (".env.example", "RATE=3\n"), ("tests/test_own.py", own)]);
    project.ecg("run prices --cases 50").exits(0);
    project.ecg("promote --all").exits(0);
    project.plain("python", "-m pytest -v").exits(0).says("test_price").says("test_own");

    project.write(".env.example", "RATE=3\nFEE=2\n");
    project.write("fees.py", &code.replace("RATE", "FEE").replace("price", "fee"));
    project.ecg("run fees --cases 50").exits(0);
    project.ecg("promote --all").exits(0);
    project.plain("python", "-m pytest -v tests/guard tests/test_own.py").exits(0).says("test_fee").says("test_own");
    project.ecg("guard check").exits(0);
}

fn notes(more: &[(&str, &str)]) -> Project {
    let manage = "import os\nimport sys\n\nfrom django.core.management import execute_from_command_line\n\n\
                  if __name__ == '__main__':\n    os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')\n    \
                  execute_from_command_line(sys.argv)\n";
    let settings = "SECRET_KEY = 'x'\nINSTALLED_APPS = ['notes']\nDEFAULT_AUTO_FIELD = 'django.db.models.AutoField'\n\
                    DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'real.sqlite3'}}\n";
    let models = "from django.db import models\n\n\nclass Note(models.Model):\n    size = models.IntegerField()\n";
    let service = "from notes.models import Note\n\n\ndef add(size: int) -> int:\n    \
                   Note.objects.create(size=size % 10)\n    return Note.objects.count()\n\n\n\
                   def double(size: int) -> int:\n    return size * 2\n";
    let tests = "from django.test import TestCase\nfrom notes.service import add\n\n\nclass Own(TestCase):\n    \
                 def test_add(self):\n        self.assertEqual(add(1), 1)\n";
    let files = [
        ("manage.py", manage),
        ("settings.py", settings),
        ("notes/__init__.py", ""),
        ("notes/models.py", models),
        ("notes/service.py", service),
        ("notes/tests.py", tests),
    ];
    let project = Project::with(&[&files, more].concat()).with_frameworks();
    project.ecg("run notes.service --cases 50 --jobs 1").exits(0);
    project
}

#[test]
fn guards_run_under_manage_py_test() {
    let project = notes(&[]);
    project.ecg("promote --all").exits(0).says("python manage.py test");
    let text = project.read("tests/guard/test_notes_service_guard.py");
    assert!(text.contains("class TestAdd(TestCase):") && text.contains("class TestDouble(SimpleTestCase):"), "{text}");
    project.plain("python", "manage.py test -v2").exits(0).says("Own").says("TestAdd");
    project.plain("python", "-m unittest discover -s tests/guard -t .").exits(0);
    project.plain("pytest", "-q -p no:cacheprovider -p no:django tests/guard").exits(0);
    assert!(!project.root().join("real.sqlite3").exists());
    project.ecg("guard check").exits(0);
    let report = project.ecg("vet notes/tests.py --json --cases 20").json();
    assert_eq!(report["tests"][0]["verdict"], "keep", "{report:#}");

    project.edit("notes/service.py", "count()", "count() + 5");
    project.ecg("guard check").exits(1);
    project.ecg("guard sync --accept").exits(0);
    project.plain("python", "manage.py test tests/guard").exits(0);
}

#[test]
fn guards_run_under_pytest_django() {
    let project = notes(&[("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = settings\n")]);
    project.ecg("promote --all").exits(0).says("python -m pytest");
    let text = project.read("tests/guard/test_notes_service_guard.py");
    assert!(text.contains("@pytest.mark.django_db") && text.contains("def test_add"), "{text}");
    project.pytest("tests/guard").exits(0);
    assert!(!project.root().join("real.sqlite3").exists());
    project.ecg("guard check").exits(0);
}

#[test]
fn no_guard_depends_on_the_process_that_found_it() {
    let source = "import os\nimport sys\n\n\ndef has_script() -> bool:\n    return os.path.isabs(sys.argv[0])\n\n\n\
        def is_helper(name: str) -> bool:\n    if name in sys.modules and name.count('.') == 1 and name[0] == '_':\n        \
        return True\n    return False\n";
    let project = Project::with(&[("host.py", source)]);
    project.ecg("run --cases 2000 --jobs 1").exits(0);
    project.ecg("promote --all").exits(0).says("host:has_script");
    project.pytest("tests/guard").exits(0);
}
