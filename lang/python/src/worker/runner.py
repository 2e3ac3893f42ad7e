"""Runs new guards under the project's own runner, in a throw-away view of the project.

Each start of pytest is a fork, and so is each pass over the tests: one that hangs or kills its process costs
only itself, and every pass begins with freshly imported state.
"""

from __future__ import annotations

import gc
import importlib
import io
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Generator
from pathlib import Path
from select import select
from typing import Any

from . import application, django_runner, workspace

Emit = Callable[[Any], None]
# The runner's name.
under = "pytest"
# Seconds without news.
TEST_PATIENCE, SERVICE_PATIENCE, SESSION_PATIENCE = 10, 100, 120


def forked(work: Callable[[Emit], None], patience: float) -> list[Any]:
    """What `work` emits in a child, until it ends, dies or falls silent."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            with open(writing, "w", buffering=1) as pipe:
                try:
                    work(lambda message: print(json.dumps(message), file=pipe))
                finally:
                    # Its own children may hold the pipe open.
                    pipe.write("\0\n")
        finally:
            os._exit(0)
    os.close(writing)
    data = bytearray()
    while not data.endswith(b"\0\n") and select([reading], [], [], patience)[0] and (part := os.read(reading, 1 << 16)):
        data += part
    os.close(reading)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return [json.loads(line) for line in data.split(b"\n")[:-1] if line != b"\0"]


def build_view(root: Path, folder: str, files: dict[str, str]) -> Path:
    """Links to everything in the snapshot, but for real folders on the way to the guards."""
    view = Path(workspace.place(tempfile.mkdtemp(), str(root), root.name))
    for way in [*reversed(Path(folder).parents), Path(folder)]:
        (view / way).mkdir()
        for name in os.listdir(root / way) if (root / way).is_dir() else []:
            entry = (way / name).as_posix()
            if entry not in files and not f"{folder}/".startswith(f"{entry}/"):
                (view / entry).symlink_to(root / entry)
    for path, text in files.items():
        (view / path).write_bytes(text.encode())
    return view


def brief(text: str) -> str:
    """The line of pytest's output that names the error, without the sandbox's paths."""
    lines = [line.strip() for line in text.splitlines() if line.strip()] or ["no message"]
    telling = [line[1:].strip() for line in lines if line.startswith("E  ")]
    telling += [line for line in lines if "error:" in line.lower()]
    line = (telling or lines)[0].replace(f"{os.getcwd()}/", "")
    return re.sub(r" \(/[^)]*\)", "", line)[:200].encode(errors="replace").decode()


def calm_plugins(early_config: Any, args: list[str]) -> None:
    """Coverage and other processes change no result, and cost time. The order of tests is for ecg to choose."""
    plugins = [getattr(plugin, "__name__", "") for plugin in early_config.pluginmanager.get_plugins()]
    if "pytest_cov.plugin" in plugins:
        early_config.known_args_namespace.no_cov = True
    flags = {
        "pytest_cov.plugin": ["--no-cov"],
        "xdist.plugin": ["-n0"],
        "pytest_randomly": ["--randomly-dont-reorganize"],
        "random_order.plugin": ["--random-order-bucket=none"],
    }
    args += [flag for plugin in plugins for flag in flags.get(plugin, ())]


class Session:
    """A pytest plugin that takes over the loop, and judges each new test by its own reports."""

    def __init__(self, folder: str, drafts: list[Any], whole: bool, emit: Emit) -> None:
        self.folder, self.drafts, self.whole, self.emit = Path.cwd() / folder, drafts, whole, emit
        self.places: dict[Any, int] = {}
        self.endings: dict[Any, Any] = {}
        self.reports: list[tuple[Any, Any]] = []
        self.warned = False

    def pytest_sessionstart(self, session: Any) -> None:
        self.emit({"started": True})
        given = session.config.args
        if not self.whole:
            given.clear()
        if self.folder.is_dir() and not any(
            Path(path).absolute() in (self.folder, *self.folder.parents) for path in given
        ):
            given.append(str(self.folder))

    def pytest_collectreport(self, report: Any) -> None:
        self.emit({"broken": [report.nodeid, brief(str(report.longrepr))]} if report.failed else {})

    def pytest_itemcollected(self, item: Any) -> None:
        self.places[item] = len(self.places)

    def pytest_warning_recorded(self, when: str) -> None:
        self.warned |= when == "runtest"

    def note_report(self, call: Any) -> Generator[None, Any, None]:
        self.reports.append(((yield).get_result(), call.excinfo))

    def pytest_runtestloop(self, session: Any) -> bool:
        self.emit({"collected": True})
        gc.freeze()
        gc.enable()
        wanted = {(draft["path"], test["name"], test["row"]): test for draft in self.drafts for test in draft["tests"]}
        # In the order of the files, so that a plugin that shuffles tests changes no verdict.
        selected = sorted(session.items, key=lambda item: self.places.get(item, 0))
        keys = {item: self.key(item) for item in selected if self.folder in path_of(item).parents}
        self.endings = {item: wanted[key]["ending"] for item, key in keys.items() if key in wanted}
        for item in self.endings:
            if not any(mark.name == "filterwarnings" for mark in item.own_markers):
                item.add_marker(importlib.import_module("pytest").mark.filterwarnings("always"))
        # Earlier guards run too, since they share their state with the new ones.
        items = [item for item in keys if item in self.endings or not item.get_closest_marker("xfail")]
        results: dict[Any, Any] = {}
        for item, result in self.judge(items).items() if self.endings else ():
            # A fixture may have made several items of one test.
            if item in self.endings and "Unfit" not in results.get(keys[item], ()):
                results[keys[item]] = result
        missing = unfit(f"{under} did not run its test: the project's settings leave it out")
        ran = [
            [results.get((d["path"], test["name"], test["row"]), missing) for test in d["tests"]] for d in self.drafts
        ]
        self.emit({"ran": ran})
        return True

    def key(self, item: Any) -> tuple[str, str, int | None]:
        row = None
        for mark in item.own_markers:
            if mark.name == "parametrize" and len(mark.args) == 2 and isinstance(mark.args[1], list):
                names, given = mark.args[0], getattr(getattr(item, "callspec", None), "params", {})
                cells = [id(given.get(name)) for name in ([names] if isinstance(names, str) else names)]
                rows = [entry if type(names) is tuple else [entry] for entry in mark.args[1]]
                row = next((at for at, entry in enumerate(rows) if list(map(id, entry)) == cells), None)
        return path_of(item).relative_to(Path.cwd()).as_posix(), getattr(item, "originalname", item.name), row

    def judge(self, items: list[Any]) -> dict[Any, Any]:
        """A test must hold alone, among the others, and among them backwards, and must not spoil another."""
        if threading.active_count() > 1:
            # A fork would lose the threads that importing started.
            return {item: self.run_one(item, after) for item, after in zip(items, [*items[1:], None])}
        results: dict[Any, Any] = {}
        backwards = [item for item in reversed(items) if self.endings.get(item, "Pass") == "Pass"]
        for order in (items, backwards):
            while order := [item for item in order if "Unfit" not in results.get(item, ())]:
                seen = dict(zip(order, self.run_all(order)))
                results.update({item: seen[item] for item in seen if item not in results or is_warned(seen[item])})
                failed = [item for item in seen if "Unfit" in seen[item]]
                if not failed:
                    break
                for item in failed:
                    results[item] = self.run_all([item])[0] if item is not order[0] else seen[item]
                if not any("Unfit" in results[item] for item in failed):
                    results.update(self.blame(order[: order.index(failed[0])], failed[0]))
        return results

    def blame(self, earlier: list[Any], victim: Any) -> dict[Any, Any]:
        """Finds the test after which one that holds alone fails."""
        good, bad = 0, len(earlier)
        while bad - good > 1:
            middle = (good + bad) // 2
            fails = "Unfit" in self.run_all([*earlier[:middle], victim])[-1]
            good, bad = (good, middle) if fails else (middle, bad)
        culprit = earlier[bad - 1]
        if culprit in self.endings and "Unfit" in self.run_all([culprit, victim])[-1]:
            return {culprit: unfit(f"its test changes state that {victim.name.partition('[')[0]} depends on")}
        return {victim: unfit("its test depends on which tests ran before it")}

    def run_all(self, items: list[Any]) -> list[Any]:
        """Results up to the first test that does not end."""

        def work(emit: Emit) -> None:
            for item, after in zip(items, [*items[1:], None]):
                emit(self.run_one(item, after))

        # A guard for services starts them, and does so again for each attempt at a race.
        patience = SERVICE_PATIENCE if any(map(starts_services, items)) else TEST_PATIENCE
        results = forked(work, patience)
        # A fork runs no exit handlers, and a few databases that are left would fill the disk.
        for left in Path(tempfile.gettempdir()).glob("guard-*") if patience == SERVICE_PATIENCE else ():
            shutil.rmtree(left, ignore_errors=True)
        self.emit({})
        cut_short = unfit(f"its test ended the process, or took over {patience} s")
        return [*results, cut_short][: len(items)]

    def run_one(self, item: Any, after: Any) -> Any:
        self.reports, self.warned = [], False
        item.ihook.pytest_runtest_protocol(item=item, nextitem=after)
        self.emit({})
        problem = problem_with(self.reports, self.endings.get(item, "Pass"))
        return unfit(problem) if problem else {"AsExpected": {"warned": self.warned}}


def path_of(item: Any) -> Path:
    return Path(getattr(item, "path", None) or item.fspath)


def starts_services(item: Any) -> bool:
    """Such a guard may start programs and call them on loopback, so only the sandbox limits it."""
    support = getattr(getattr(item, "module", None), "support", None)
    return type(support) is type(sys) and support.__name__.endswith(".service_support")


def unfit(reason: str) -> Any:
    return {"Unfit": reason}


def is_warned(result: Any) -> bool:
    return bool(result.get("AsExpected", {}).get("warned"))


def problem_with(reports: list[tuple[Any, Any]], ending: Any) -> str | None:
    """Why a test did not end as it should, if it did not."""
    for report, raised in reports:
        if report.when != "call" and not report.passed:
            return f"its test {'was skipped' if report.skipped else 'failed'} in {report.when}{detail(raised)}"
    report, raised = next((entry for entry in reports if entry[0].when == "call"), (None, None))
    if report is None or (report.skipped and not hasattr(report, "wasxfail")):
        return f"its test was skipped{detail(raised)}"
    if ending == "Pass":
        return None if report.passed else f"its test failed under {under}{detail(raised)}"
    if raised is None:
        return f"its test passed under {under}, so it does not show what was found"
    if ending == "ExpectedFailure":
        is_the_bug = hasattr(report, "wasxfail")
    else:
        is_the_bug = ending["Failure"] in [None, *(kind.__name__ for kind in raised.type.__mro__)]
    return None if is_the_bug else f"its test failed under {under} in another way than the bug does{detail(raised)}"


def detail(raised: Any) -> str:
    return f" ({brief(raised.exconly())})" if raised else ""


def under_unittest(session: Session, paths: list[str]) -> None:
    try:
        django_runner.start()
    except Exception as error:
        return session.emit({"failure": brief(f"{type(error).__name__}: {error}")})
    importlib.import_module("_ecg.unittest_items").main(session, paths)


def pass_for_runner(folder: str) -> None:
    """Code may ask how its process was started, and a guard's is started as `python -m pytest`."""
    home = Path(str(importlib.import_module(under).__file__)).parent
    sys.argv[:] = [str(home / "__main__.py"), *([folder] if under == "pytest" else [])]


def start(request: Any, drafts: list[Any], whole: bool) -> dict[str, Any]:
    """One start of pytest, with these drafts in place. `whole` collects the project's own tests too."""

    def work(emit: Emit) -> None:
        files = {**dict(request["support"]), **{draft["path"]: draft["text"] for draft in drafts}} if drafts else {}
        root = request["root"]
        view = build_view(Path(root), request["folder"], files)
        sys.path[:] = [
            f"{view}{entry[len(root) :]}" if f"{entry}/".startswith(f"{root}/") else entry for entry in sys.path
        ]
        os.chdir(view)
        pass_for_runner(request["folder"])
        application.prepare(runner=True)
        if under == "unittest":
            guards = sorted(path.relative_to(view).as_posix() for path in (view / request["folder"]).glob("*.py"))
            guards = [path for path in guards if not path.endswith(("/__init__.py", "/conftest.py"))]
            return under_unittest(Session(request["folder"], drafts, whole, emit), guards)
        pytest: Any = importlib.import_module("pytest")

        class Plugin(Session):
            @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
            def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Generator[None]:
                calm_plugins(early_config, args)
                yield

            @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
            def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
                yield from self.note_report(call)

        sys.stderr = errors = io.StringIO()
        flags = ["--assert=plain", "--tb=no", "-qq", "--maxfail=0", "--continue-on-collection-errors"]
        pytest.main(flags, plugins=[Plugin(request["folder"], drafts, whole, emit)])
        emit({"failure": brief(errors.getvalue())})

    messages = forked(work, SESSION_PATIENCE)
    outcome = {key: value for message in messages for key, value in message.items()}
    outcome["broken"] = dict(message["broken"] for message in messages if "broken" in message)
    outcome.setdefault("failure", "it ended or fell silent")
    return outcome


def harm(request: Any, outcome: dict[str, Any], baseline: dict[str, Any]) -> str | None:
    """What goes wrong in the rest of the suite that does not go wrong without the guards."""
    if "ran" not in outcome:
        return f"{under} cannot collect its file: {outcome['failure']}"
    own = {draft["path"] for draft in request["drafts"]}
    for node, error in outcome["broken"].items():
        if node not in own and node not in baseline["broken"]:
            return f"with its file, {under} cannot collect {node or 'the suite'}: {error}"
    return None


def results_of(drafts: list[Any], outcome: dict[str, Any]) -> list[Any]:
    errors = [outcome["broken"].get(draft["path"]) for draft in drafts]
    pairs = zip(errors, outcome["ran"])
    return [{"Unloadable": f"{under} cannot load its test: {error}"} if error else {"Ran": ran} for error, ran in pairs]


def handle(request: Any) -> Any:
    global under
    gc.disable()
    under = request["runner"]
    try:
        importlib.import_module(under)
    except ModuleNotFoundError as error:
        return "NoPytest" if error.name == "pytest" else {"Unusable": str(error)}
    drafts, baseline = request["drafts"], request["baseline"]
    # Some suites cannot be collected in a sandbox at all. Then the guards are judged on their own.
    whole = not baseline or "collected" in baseline
    outcome = start(request, drafts, whole)
    if not baseline and harm(request, outcome, {"broken": {}}):
        baseline = start(request, [], whole=True)
        if "started" not in baseline:
            return {"Unusable": baseline["failure"]}
        whole = "collected" in baseline
        if not whole:
            outcome = start(request, drafts, whole)
    if not baseline or not harm(request, outcome, baseline):
        return {"Results": [results_of(drafts, outcome), baseline]}
    results: list[Any] = []
    for draft in drafts:
        alone = start(request, [draft], whole) if len(drafts) > 1 else outcome
        reason = harm(request, alone, baseline)
        results += [{"Harmful": reason}] if reason else results_of([draft], alone)
    return {"Results": [results, baseline]}
