"""Runs guards under the project's own runner, and tells where each one fails and what it saw there."""

from __future__ import annotations

import builtins
import importlib
import io
import os
import sys
import unittest
from collections.abc import Generator
from pathlib import Path
from typing import Any

from . import application, clock, effects, names, passes, runner, suite_world, values

# The last value that an assertion was about.
_seen: list[Any] = []


def see(value: Any) -> Any:
    _seen[:] = [value]
    return value


def is_gone(module: str, member: str | None) -> bool:
    """A module that is there but cannot be imported is broken, not gone."""
    try:
        found = importlib.import_module(module)
        if member and not hasattr(found, member):
            module = f"{module}.{member}"
            importlib.import_module(module)
    except ModuleNotFoundError as error:
        return f"{module}.".startswith(f"{error.name}.")
    except Exception:
        return False
    return False


class Session(runner.Session):
    def __init__(self, request: Any, emit: runner.Emit) -> None:
        super().__init__(request["folder"], [], False, emit)
        self.request, self.view = request, os.getcwd()

    def pytest_sessionstart(self, session: Any) -> None:
        session.config.args[:] = [f"{self.view}/{path}" for path in self.request["files"]]

    def pytest_runtest_call(self) -> None:
        effects.seen.clear()
        effects._watching = self.is_watched

    def pytest_runtestloop(self, session: Any) -> bool:
        effects._touch = suite_world._touch
        for event in suite_world._ALLOWED:
            effects._EVENTS.pop(event, None)
        sys.addaudithook(effects._audit)
        items = sorted(session.items, key=lambda item: self.places.get(item, 0))
        # Guards for services share no state, and a database is slow to make in each fork.
        is_together = self.request["together"] or all(map(runner.starts_services, items))
        for batch in [items] if is_together else [[item] for item in items]:
            while batch:
                results = self.run_all(batch)
                for item, result in zip(batch, results):
                    path, name, row = self.key(item)
                    name = f"{item.cls.__name__}::{name}" if getattr(item, "cls", None) else name
                    self.emit({"test": {"path": path, "name": name, "row": row, "id": item.name, **result}})
                batch = batch[len(results) :]
        self.emit({"gone": [wanted for wanted in self.request["imports"] if is_gone(*wanted)]})
        return True

    def run_one(self, item: Any, after: Any) -> Any:
        self.reports, self.is_watched = [], not runner.starts_services(item)
        _seen.clear()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=after)
        result: dict[str, Any] = {"effects": suite_world.blocked()}
        report, raised = next((entry for entry in self.reports if entry[0].failed), (None, None))
        if report is None:
            return result
        if raised is None:
            return {**result, "fixed": True}
        result["Unfit"] = runner.brief(raised.exconly())
        failure = passes._raised(raised.value, False)["Raised"]
        frames = [frame for frame in failure["frames"] if frame[0] != unittest.case.__file__]
        own = [at for at, frame in enumerate(frames) if frame[0] == str(runner.path_of(item))]
        if report.when == "call" and own and not item.get_closest_marker("xfail"):
            root = self.request["root"]
            failure["frames"] = [(file.replace(self.view, root), *rest) for file, *rest in frames[own[-1] + 1 :]]
            seen = values.describe(_seen[0]) if _seen else None
            result["stop"] = {"line": frames[own[-1]][1], "raised": failure, "seen": [seen] if seen else []}
        return result


def handle(request: Any) -> Any:
    def work(emit: runner.Emit) -> None:
        real = [(owner, name, getattr(owner, name)) for owner, listed in suite_world._LEFT_REAL for name in listed]
        clock.install()
        for owner, name, function in real:
            setattr(owner, name, function)
        suite_world._let_the_clock_run()
        root = request["root"]
        view = runner.build_view(Path(root), request["folder"], request["files"])

        def moved(path: str) -> str:
            return f"{view}{path[len(root) :]}" if f"{path}/".startswith(f"{root}/") else path

        sys.path[:] = map(moved, sys.path)
        names.own_files.update(request["own"], map(moved, request["own"]))
        os.chdir(view)
        vars(builtins)["_ecg_see"] = see
        application.prepare(runner=True)
        if request["runner"] == "unittest":
            return runner.under_unittest(Session(request, emit), list(request["files"]))
        try:
            pytest: Any = importlib.import_module("pytest")
        except ImportError as error:
            return emit({"failure": str(error)})

        class Plugin(Session):
            @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
            def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Generator[None]:
                runner.calm_plugins(early_config, args)
                yield

            @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
            def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
                effects._watching = False
                yield from self.note_report(call)

        sys.stderr = errors = io.StringIO()
        flags = ["--assert=plain", "--tb=no", "-qq", "--maxfail=0", "--continue-on-collection-errors"]
        pytest.main(flags, plugins=[Plugin(request, emit)])
        emit({"failure": runner.brief(errors.getvalue())})

    messages = runner.forked(work, runner.SESSION_PATIENCE)
    last = {key: value for message in messages for key, value in message.items()}
    if "gone" not in last:
        return {"Err": last.get("failure", "it ended or fell silent")}
    tests = [message["test"] for message in messages if "test" in message]
    broken = dict(message["broken"] for message in messages if "broken" in message)
    return {"Ok": {"tests": tests, "broken": broken, "gone": last["gone"]}}
