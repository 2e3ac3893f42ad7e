//! Projects that need settings, variables or a database server before they can be imported.

use crate::harness::{Project, SetUp, text};

under_every_set_up!(a_django_project_gets_a_postgresql_of_its_own);

const MANAGE: &str = "import os\n\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site_settings')\n";
const SETTINGS: &str = r#"
import os
from pathlib import Path

BASE = Path(__file__).parent
(BASE / "logs").mkdir(exist_ok=True)
SECRET_KEY = os.environ["SECRET_KEY"]
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "notes"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE / "real.data"}}
CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": "redis://cache.invalid"}}
LOGGING = {"version": 1, "handlers": {"file": {"class": "logging.FileHandler", "filename": BASE / "logs/site.log"}}}
ROOT_URLCONF = "notes.urls"
"#;
const MODELS: &str = r#"
from django.db import models

class Note(models.Model):
    text = models.CharField(max_length=20)

    def is_long(self) -> bool:
        return len(self.text) > 3
"#;
const VIEWS: &str = r#"
from django.core.cache import cache
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views import View

from notes.models import Note

FIRST = {}

def add(request):
    if request.method != "POST" or not request.user.is_staff:
        return HttpResponse(status=403)
    note = Note.objects.create(text=request.POST.get("text", "")[:20])
    assert FIRST.setdefault("id", note.pk) == note.pk, "the ids have moved on"
    assert cache.add("seen", True), "an earlier case has left something"
    return HttpResponse(status=201)

class Show(View):
    def get(self, request, pk):
        return HttpResponse(get_object_or_404(Note, pk=self.kwargs["pk"]).text)
"#;
const URLS: &str = r#"
from django.urls import path

from notes import views

urlpatterns = [path("", views.add), path("<int:pk>/", views.Show.as_view())]
"#;

#[test]
fn django_is_set_up_from_manage_py_and_an_example_of_the_variables() {
    let project = Project::with(&[
        ("manage.py", MANAGE),
        ("site_settings.py", SETTINGS),
        (".env.example", "SECRET_KEY=\n"),
        (".env", "SECRET_KEY=the-real-one\n"),
        ("notes/__init__.py", ""),
        ("notes/models.py", MODELS),
        ("notes/views.py", VIEWS),
        ("notes/urls.py", URLS),
        ("notes/peek.py", "from django.conf import settings\n\ndef key() -> str:\n    return settings.SECRET_KEY\n"),
        ("files.py", "from pathlib import Path\n\nassert not Path(__file__).with_name('real.data').exists()\n\ndef one():\n    return 1\n"),
    ])
    .with_frameworks();
    project
        .plain("python", "-c \"import sqlite3; sqlite3.connect('real.data').execute('create table t(x)')\"")
        .exits(0);

    let run = project.ecg("run notes files --cases 300 --json").exits(0);
    for target in ["notes.models:Note.is_long", "notes.views:add", "notes.views:Show.as_view", "files:one"] {
        assert_eq!(run.target(target)["status"], "explored", "{}", run.stdout);
    }
    for target in ["notes.models:Note.is_long", "notes.views:add"] {
        let report = run.target(target);
        assert_eq!(report["branches"]["hit"], report["branches"]["total"], "{report}");
        assert!(report["mutants"]["hit"].as_u64() > Some(0), "{report}");
    }
    assert_eq!(project.bugs("suspect"), Vec::<String>::new());
    let evidence: Vec<u8> = project.files(".ecg").into_values().flatten().collect();
    let evidence = String::from_utf8_lossy(&evidence);
    assert!(evidence.contains("stand-in-0123") && !evidence.contains("the-real-one"));
}

#[test]
fn missing_variables_are_named_together_and_once_with_the_line_that_supplies_them() {
    let user = "from config import PORT, READY\n\ndef port() -> int:\n    return PORT + len(READY)\n";
    let config = "import os\n\nTOKEN = os.environ['API_TOKEN']\nPORT = int(os.environ['API_PORT'])\nREADY = []\n";
    let project = Project::with(&[("config.py", config), ("a.py", user), ("b.py", user), (".env", "API_PORT=1\n")]);
    let blocked = project.ecg("run a b --cases 5").says("does not have: API_PORT, API_TOKEN");
    assert_eq!(format!("{}{}", blocked.stdout, blocked.stderr).matches("needs variables").count(), 1);

    let report = project.ecg("run a --cases 5 --json").target("a");
    let line = text(&report["hint"]).split('`').nth(1).unwrap();
    project.write("ecg.ron", &format!("({line}, setup: \"prepare:start\")"));
    project.write("prepare.py", "import config\n\ndef start():\n    config.READY.append(1)\n");
    project.ecg("run a --cases 5").exits(0);
    project.ecg(&format!("show {}", project.id("pin", "a:port"))).says("8001");
}

#[test]
fn settings_that_cannot_be_loaded_block_only_what_needs_django() {
    let project = Project::with(&[
        ("manage.py", MANAGE),
        ("site_settings.py", "import not_installed\n"),
        ("notes.py", MODELS),
        ("plain.py", "def one():\n    return 1\n"),
    ]);
    let run = project.with_frameworks().ecg("run notes plain --cases 5 --json");
    assert_eq!(run.target("plain:one")["status"], "explored");
    assert!(text(&run.target("notes")["reason"]).starts_with("Django cannot be set up"), "{}", run.stdout);
    run.says("No module named 'not_installed'").says("install it");
}

#[test]
fn settings_that_code_builds_for_itself_are_pinned_as_a_plain_runner_sees_them() {
    let code = r#"
from django.conf import LazySettings, Settings

def of_a_module() -> str:
    return Settings("other_site").EMAIL_BACKEND

def by_hand() -> str:
    own = LazySettings()
    own.configure(default_settings=LazySettings(), EMAIL_BACKEND="by.pigeon")
    return own.EMAIL_BACKEND
"#;
    // With a zone, Django would write it to the environment, and the call would be blocked.
    let site = "TIME_ZONE = None\nEMAIL_BACKEND = 'by.post'\n";
    let project = Project::with(&[("audit.py", code), ("other_site.py", site)]).with_frameworks();
    project.ecg("run audit --cases 5").exits(0);
    project.ecg(&format!("show {}", project.id("pin", "audit:of_a_module"))).says("by.post");
    project.ecg(&format!("show {}", project.id("pin", "audit:by_hand"))).says("by.pigeon");
}

const ON_POSTGRESQL: &str = r#"
from django.contrib.auth.models import Group
from django.db import connection

FIRST = {}

def add_group(twice: bool) -> str:
    ids = [Group.objects.create(name=name).pk for name in "ab"[: 1 + twice]]
    assert FIRST.setdefault("id", ids[0]) == ids[0], "an earlier case has left something"
    with connection.cursor() as cursor:
        cursor.execute("SELECT split_part(version(), ' ', 1) || ' with ' || count(*) FROM shop_coupon")
        return cursor.fetchone()[0]
"#;

fn a_django_project_gets_a_postgresql_of_its_own(set_up: SetUp) {
    let project = Project::copy_of("examples/django-shop").with_frameworks().under(set_up);
    let server = r#""django.db.backends.postgresql", "HOST": "db.invalid", "NAME": "shop""#;
    project.edit("config/settings.py", r#""django.db.backends.sqlite3", "NAME": BASE_DIR / "db.sqlite3""#, server);
    project.write("shop/groups.py", ON_POSTGRESQL);

    project.ecg("run shop.groups --cases 30 --jobs 1").exits(0).says(set_up.name());
    assert_eq!(project.bugs("suspect"), Vec::<String>::new());
    project.ecg(&format!("show {}", project.id("pin", "shop.groups:add_group"))).says("PostgreSQL with 1");
    assert_eq!(project.leftovers(), Vec::<String>::new());
}
