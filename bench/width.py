#!/usr/bin/env python3
"""Times every command, and the main tools of `ecg mcp` and views of `ecg serve`, on small and large projects."""

from __future__ import annotations

import argparse
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import genservers
import packages
from common import CACHE, ECG_WORKED, ROOT, ecg, environment, print_table, run
from snippet import ask

SERVERS = 150
NPM = ("vitest@3.2.4", "typescript@5.9.2", "rxjs@7.8.2", "tslib@2.8.1")
GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]


class Project(NamedTuple):
    language: str
    size: str
    # Puts it at a path, and gives the flags that it needs.
    make: Callable[[Path], list[str]]
    targets: list[str]
    cases: int
    # A file, a text in it and what a regression makes of that.
    edit: tuple[str, str, str]


def example(name: str, requirements: tuple[str, ...], project: Path) -> list[str]:
    shutil.copytree(ROOT / "examples" / name, project, ignore=shutil.ignore_patterns(".*", "node_modules", "_build"))
    return ["--env", str(environment(*requirements))] if requirements else []


def node_modules() -> Path:
    folder = CACHE / "npm" / "-".join(NPM)
    if not (folder / "node_modules" / "rxjs").is_dir():
        run(["npm", "install", "--ignore-scripts", "--prefix", folder, *NPM], ROOT)
    return folder / "node_modules"


def ts_cart(project: Path) -> list[str]:
    return [*example("ts-cart", (), project), "--env", str(node_modules().parent)]


def rxjs(project: Path) -> list[str]:
    shutil.copytree(node_modules() / "rxjs" / "src", project / "src", ignore=shutil.ignore_patterns("tsconfig*"))
    manifest = {"name": "streams", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "^3"}}
    (project / "package.json").write_text(json.dumps(manifest))
    return ["--env", str(node_modules().parent)]


def pygments(project: Path) -> list[str]:
    env = environment(*PYTEST, "wcag-contrast-ratio==0.9")
    packages.unpack(packages.Package("pygments", "2.19.2", "", ""), env, project.parent).rename(project)
    return ["--env", str(env)]


def fleet(project: Path) -> list[str]:
    genservers.generate(project, SERVERS)
    return []


PYTEST = ("pytest==8.4.2",)
shop, depot = partial(example, "shop", PYTEST), partial(example, "otp-depot", ())
web_shop = partial(example, "web-shop", (*PYTEST, "psycopg[binary]==3.2.10"))
UTIL, ARGS, COUNTER = "pygments/util.py", "src/internal/util/args.ts", "lib/counter0.ex"
PROJECTS = [
    Project("python", "small", shop, [], 300, ("shop/labels.py", "width < 4", "width < 9")),
    Project("python", "large", pygments, [UTIL], 100, (UTIL, "lst.append(i)", "lst.append(0)")),
    Project("javascript", "small", ts_cart, [], 300, ("src/stock.ts", "inStock - quantity", "inStock + quantity")),
    Project("javascript", "large", rxjs, [ARGS, "src/internal/Notification.ts"], 100, (ARGS, ": defaultValue", ": -7")),
    Project(
        "elixir",
        "small",
        depot,
        ["lib/depot/freight.ex", "lib/depot/stock.ex"],
        100,
        ("lib/depot/freight.ex", "400", "401"),
    ),
    Project("elixir", "large", fleet, [COUNTER], 100, (COUNTER, "{:ok, 0}", "{:ok, 1}")),
    Project("services", "small", web_shop, ["GET /products"], 10, ("shop.py", "ORDER BY id", "ORDER BY id DESC")),
]


class Watch:
    """One project's column of the table."""

    def __init__(self, folder: Path, flags: list[str], cap: float, until: float) -> None:
        self.folder, self.flags, self.cap, self.until = folder, flags, cap, until
        self.cells: dict[str, str] = {}
        self.has_failed = False

    @contextmanager
    def started(self, *words: str) -> Iterator[subprocess.Popen[str]]:
        with (self.folder.parent / "stderr").open("w") as errors:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            with subprocess.Popen([ecg(), *self.flags, *words], cwd=self.folder, text=True, **pipes) as process:
                try:
                    yield process
                finally:
                    stop(process)

    def time(self, label: str, process: subprocess.Popen[str], work: Callable[[], bool]) -> bool:
        """`work` says whether ecg did its job. At the cap, the process is stopped under it."""
        cap, started = min(self.cap, self.until - time.monotonic()), time.perf_counter()
        alarm = threading.Timer(cap, stop, [process])
        alarm.start()
        try:
            worked = work()
        except (OSError, SystemExit):
            worked = False
        seconds = time.perf_counter() - started
        alarm.cancel()
        self.cells[label] = f">{cap:.0f}" if seconds >= cap else f"{seconds:.2f}" if worked else "FAILED"
        if self.cells[label] == "FAILED":
            self.has_failed = True
            print((self.folder.parent / "stderr").read_text()[-600:], file=sys.stderr)
        print(f"  {label}: {self.cells[label]}", file=sys.stderr)
        return worked and seconds < cap

    def command(self, label: str, *words: str) -> str | None:
        """What it printed, if it did its job in time."""
        if time.monotonic() > self.until - 1:
            return None
        printed: list[str] = []
        with self.started(*label.split(), *words) as process:

            def work() -> bool:
                printed.append(process.communicate()[0])
                return process.returncode in ECG_WORKED

            return printed[0] if self.time(label, process, work) else None

    def tools(self, calls: dict[str, Any]) -> None:
        with self.started("mcp") as server:
            client = {"name": "bench", "version": "1"}
            ask(server, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
            print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)

            def call(name: str) -> bool:
                return not ask(server, "tools/call", {"name": name, "arguments": calls[name]}).get("isError")

            for name in calls:
                if server.poll() is None:
                    self.time(f"mcp {name}", server, partial(call, name))

    def views(self, paths: dict[str, str]) -> None:
        with self.started("serve", "--port", "0") as server:
            home, _, token = (server.stdout.readline() if server.stdout else "").strip().partition("/?")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def get(path: str) -> bool:
                with opener.open(f"{home}{path}{'&' if '?' in path else '?'}{token}") as page:
                    return bool(page.read())

            for name, path in paths.items():
                if server.poll() is None:
                    self.time(f"page {name}", server, partial(get, path))


def stop(process: subprocess.Popen[str]) -> None:
    process.send_signal(signal.SIGINT)
    try:
        process.wait(2)
    except subprocess.TimeoutExpired:
        process.kill()


def measure(project: Project, watch: Watch) -> None:
    """A command that needs what a capped one would have left is not run."""
    (path, old, new), cases = project.edit, ["--cases", str(project.cases)]
    is_library = project.language != "services"
    watch.command("doctor")
    if watch.command("explore", *project.targets, *cases) is not None:
        watch.command("converge", *cases)
    shutil.rmtree(watch.folder / ".ecg" / "evidence", ignore_errors=True)
    watch.command("run", *project.targets, *cases)
    listed = json.loads(watch.command("list", "--all", "--json") or "[]")
    first = next((it for it in listed if it["verdict"] == "confirmed"), None)
    if first is None:
        watch.has_failed |= watch.cells.get("run", ">")[0] != ">"
        return
    bundle = str(watch.folder.parent / "bundle.tar.gz")
    for label in ("show", "replay", "accept"):
        watch.command(label, first["id"])
    if watch.command("export", first["id"], "--to", bundle) is not None:
        watch.command("merge", bundle)
    watch.command("report")
    watch.command("report --html", str(watch.folder.parent / "report.html"))
    calls: dict[str, Any] = {"list_evidence": {}, "read_evidence": {"id": first["id"]}}
    if is_library:
        calls.update(list_targets={"targets": [path]}, read_target={"target": first["target"]})
        calls.update(run_snippet={"target": path, "code": "1 + 1"})
    watch.tools(calls)
    views = {"queue": "/", "package": f"/package/{first['id']}", "figures": "/figures", "source": "/files"}
    watch.views({**views, "file": f"/file?path={urllib.parse.quote(path)}", "inject": "/inject"})
    text = (watch.folder / path).read_text()
    number, line = next(it for it in enumerate(text.splitlines(), 1) if old in it[1])
    (watch.folder / path).write_text(text.replace(old, new, 1))
    watch.command("diff", *project.targets, "--base", "HEAD", *cases)
    (watch.folder / path).write_text(text)
    if watch.command("promote", "--all", "--kind", "pin") is not None:
        watch.command("guard check")
        watch.command("guard sync")
        watch.command("inject", f"{path}:{number}", "--with", line.strip().replace(old, new, 1))
        if is_library:
            guards = next(watch.folder.glob("test*/guard")).relative_to(watch.folder)
            watch.command("vet", str(guards), "--target", path, *cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", action="append", choices=sorted({it.language for it in PROJECTS}))
    parser.add_argument("--size", choices=("small", "large"))
    parser.add_argument("--sandbox", choices=("local", "docker"), default="local")
    parser.add_argument("--cap", type=float, default=12, help="the most seconds for one command")
    parser.add_argument("--limit", type=float, default=230, help="the most seconds for all, installs aside")
    options = parser.parse_args()
    chosen = [it for it in PROJECTS if it.language in (options.language or [it.language])]
    chosen = [it for it in chosen if options.size in (None, it.size)]
    watches, left = [], options.limit
    for project in chosen:
        print(f"{project.language}, {project.size}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, "project")
            flags = ["--sandbox", options.sandbox, *project.make(folder)]
            for words in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "First"]):
                run([*GIT, *words], folder)
            watches.append(Watch(folder, flags, options.cap, time.monotonic() + left))
            measure(project, watches[-1])
            left = watches[-1].until - time.monotonic()
    labels = dict.fromkeys(label for watch in sorted(watches, key=lambda it: -len(it.cells)) for label in watch.cells)
    heads = [["seconds", *(it.language for it in chosen)], ["", *(it.size for it in chosen)]]
    print_table([*heads, *([label, *(watch.cells.get(label, "-") for watch in watches)] for label in labels)])
    print(">N: stopped at the cap. -: not run, for want of time or of an earlier result, or not for services.")
    return 2 if any(watch.has_failed for watch in watches) else 0


if __name__ == "__main__":
    sys.exit(main())
