#!/usr/bin/env python3
"""Whether `ecg diff` is silent on harmless edits of real packages, and how soon it shows a real one."""

from __future__ import annotations

import argparse
import ast
import json
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from select import select
from typing import Any

from common import CACHE, ECG_WORKED, Command, ecg, environment, fail, print_table, run, verdict
from packages import NAMES, PACKAGES, Package, unpack, vet

# Each requirement, and the file or folder that it installs.
REWRITTEN = {
    "cachetools==5.5.2": "cachetools",
    "hashids==1.3.1": "hashids.py",
    "inflection==0.5.1": "inflection",
    "iso8601==2.1.0": "iso8601",
    "jsonpointer==3.0.0": "jsonpointer.py",
    "parse==1.20.2": "parse.py",
    "pathspec==0.12.1": "pathspec",
    "semantic-version==2.10.0": "semantic_version",
    "sortedcontainers==2.4.0": "sortedcontainers",
    "texttable==1.7.0": "texttable.py",
}
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# A mutant may also make its module fail on import.
SHOWN = b"(change-[0-9a-f]{8} |1 module stopped importing)"
PEER_LIMITS = (0.5, 4)
FOUND, MEDIAN, SPEED_UP, PEER_CAP = 0.95, 1.0, 10, 10


def within(node: ast.AST, boundary: tuple[type, ...]) -> Iterator[ast.AST]:
    """The nodes below this one, down to those of the boundary's kinds."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, boundary):
            yield from within(child, boundary)


def rename_locals(function: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    nodes = list(ast.walk(function))
    looks = any(isinstance(it, ast.Name) and it.id in ("locals", "vars", "eval", "exec") for it in nodes)
    if looks or any(isinstance(it, (ast.Global, ast.Nonlocal, ast.ClassDef)) for it in nodes):
        return 0
    own = {it.id for it in within(function, SCOPES) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    # Parameters, imports, handlers and inner functions bind their names in other ways.
    own -= {getattr(it, field, None) for it in nodes for field in ("arg", "name", "asname")}
    for statement in function.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in own:
                node.id = f"renamed_{node.id}"
    return len(own)


def rewrite(project: Path, env: Path) -> int:
    """Returns how many locals it renamed."""
    renamed = 0
    for file in project.rglob("*.py"):
        tree = ast.parse(file.read_bytes())
        renamed += sum(rename_locals(it) for it in within(tree, FUNCTIONS) if isinstance(it, FUNCTIONS))
        file.write_text(ast.unparse(tree) + "\n", encoding="utf-8")
    run([env / "bin" / "ruff", "format", "--isolated", "--no-cache", "--line-length", "60", "."], project)
    return renamed


def commit(project: Path) -> None:
    author = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "--all"], [*author, "commit", "--message", "base"]):
        run(["git", *arguments], project)


def diff(env: Path, seconds: int) -> Command:
    return [ecg(), "diff", "--base", "HEAD", "--env", env, "--budget", f"{seconds}s"]


def compare(project: Path, module: str, env: Path, seconds: int) -> tuple[int, int]:
    """The cases that ran and the confirmed changes. A module that is named runs even if its code looks the same."""
    cases = json.loads(run([*diff(env, seconds), module, "--json"], project, ECG_WORKED)[0])["cases"]
    listed = json.loads(run([ecg(), "list", "--json"], project)[0])
    changes = [it for it in listed if it["kind"] == "change" and it["verdict"] == "confirmed"]
    for change in changes:
        print(run([ecg(), "show", change["id"]], project)[0], file=sys.stderr)
    return cases, len(changes)


def harmless(options: argparse.Namespace) -> bool:
    installed, env = environment(*REWRITTEN), environment("pytest==8.3.5", "ruff==0.11.13")
    rows = [["package", "identical: changes", "locals renamed", "cases", "changes", "target"]]
    for requirement, name in REWRITTEN.items():
        with tempfile.TemporaryDirectory() as folder:
            project, source = Path(folder), next(installed.glob(f"lib/*/site-packages/{name}"))
            if source.is_dir():
                shutil.copytree(source, project / name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, project)
            commit(project)
            module = name.removesuffix(".py")
            same, renamed = compare(project, module, installed, options.seconds)[1], rewrite(project, env)
            cases, changes = compare(project, module, installed, options.seconds)
        rows.append(
            [requirement, *map(str, (same, renamed, cases, changes)), verdict(cases > 0 and not same + changes)]
        )
    print_table(rows)
    return all(row[-1] == verdict(True) for row in rows[1:])


def until_printed(command: Command, folder: Path, sign: bytes, cap: float) -> float | None:
    """The seconds until a line starts with `sign`. The command is stopped there."""
    started, output, seconds = time.perf_counter(), b"", None
    variables = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with subprocess.Popen(
        command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    ) as process:
        assert process.stdout
        while seconds is None and select([process.stdout], [], [], max(0, started + cap - time.perf_counter()))[0]:
            if not (part := os.read(process.stdout.fileno(), 1 << 16)):
                break
            if re.search(b"^" + sign, output := output + part, re.MULTILINE):
                seconds = time.perf_counter() - started
        os.killpg(process.pid, signal.SIGKILL)
    return seconds


def killed(package: Package, env: Path) -> list[Any]:
    """The mutants that the package's own tests kill. They are kept, so that trials meet the same ones."""
    kept = CACHE / f"killed-{package.name}-{package.version}.json"
    with tempfile.TemporaryDirectory() as folder:
        project = unpack(package, env, Path(folder))
        if not kept.exists():
            kept.write_text(json.dumps(vet(project, env)["list"]))
        body = ast.parse((project / package.source).read_bytes()).body
    functions = [it for it in body if isinstance(it, ast.FunctionDef)]
    names = {line: it.name for it in functions for line in range(it.lineno, (it.end_lineno or 0) + 1)}
    found = [it for it in json.loads(kept.read_text()) if it["status"] == "killed" and it["path"] == package.source]
    return [{**it, "function": names.get(it["line"], "")} for it in found]


def crosshair(before: bytes, after: bytes, function: str) -> float | None:
    program = environment("crosshair-tool") / "bin" / "crosshair"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "before.py").write_bytes(before)
        Path(folder, "after.py").write_bytes(after)
        command: Command = [program, "diffbehavior", f"before.{function}", f"after.{function}"]
        # It prints only when its time is up, so it gets the shortest limit with which it succeeds.
        limited = ([*command, "--per_condition_timeout", str(limit)] for limit in PEER_LIMITS)
        return next(filter(None, (until_printed(it, Path(folder), b"Given:", PEER_CAP) for it in limited)), None)


def mutants(options: argparse.Namespace, against_peer: bool) -> bool:
    env, chance = environment("pytest==8.3.5", "ruff==0.11.13"), random.Random(options.seed)
    sample: list[tuple[Package, Any]] = []
    for at, package in enumerate(PACKAGES):
        known = killed(package, env)
        share = min(len(known), len(range(at, options.sample, len(PACKAGES))))
        sample += [(package, it) for it in chance.sample(known, share) if package.name in (options.package or NAMES)]
    if against_peer:
        plain = [pair for pair in sample if re.fullmatch("[a-z][a-z0-9_]*", pair[1]["function"])]
        sample = chance.sample(plain, min(len(plain), options.peer_sample))
    if not sample:
        fail("there is no such mutant")
    times = [trial(package, mutant, env, options, against_peer) for package, mutant in sample]
    found = [own for own, _ in times if own is not None]
    if against_peer:
        ratios = [peer / own for own, peer in times if own and peer]
        ratio, theirs = statistics.median(ratios or [0]), sum(peer is not None for _, peer in times)
        cells, met = [len(times), len(found), theirs, len(ratios), f"{ratio:.1f}x"], ratio >= SPEED_UP
        heads = ["mutants of functions", "ecg", "CrossHair", "both", "median speed-up"]
    else:
        median = statistics.median(own or float("inf") for own, _ in times)
        cells, met = [len(times), len(found), f"{median:.2f} s"], len(found) >= FOUND * len(times) and median < MEDIAN
        heads = ["mutants", "found", "median to the first change"]
    print_table([[*heads, "target"], [*map(str, cells), verdict(met)]])
    return met


def trial(
    package: Package, mutant: Any, env: Path, options: argparse.Namespace, against_peer: bool
) -> tuple[float | None, float | None]:
    with tempfile.TemporaryDirectory() as folder:
        project, patch = Path(folder, "project"), Path(folder, "mutant.diff")
        # An archive may hand its files to another owner, and git refuses those.
        shutil.copytree(unpack(package, env, Path(folder)), project)
        if options.without_tests:
            tests = project / package.tests
            shutil.rmtree(tests) if tests.is_dir() else tests.unlink()
        commit(project)
        before = (project / package.source).read_bytes()
        patch.write_bytes(mutant["patch"].encode())
        run(["git", "apply", patch], project)
        own = until_printed(diff(env, options.patience), project, SHOWN, options.patience + 2)
        after = (project / package.source).read_bytes()
    peer = crosshair(before, after, mutant["function"]) if against_peer else None
    shown = ["missed" if it is None else f"{it:.2f}" for it in ([own, peer] if against_peer else [own])]
    print(package.name, mutant["id"], mutant["function"], *shown, file=sys.stderr)
    if own is None:
        print(mutant["patch"], file=sys.stderr)
    return own, peer


def main() -> int:
    parts = ["harmless", "mutants", "crosshair"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="only this one; may be repeated")
    parser.add_argument("--package", action="append", choices=NAMES, help="only its mutants; may be repeated")
    parser.add_argument("--sample", type=int, default=100, help="how many mutants, shared evenly by the packages")
    parser.add_argument("--peer-sample", type=int, default=10, help="how many of them CrossHair gets")
    parser.add_argument("--seconds", type=int, default=4, help="the budget for a harmless edit")
    parser.add_argument("--patience", type=int, default=10, help="the budget for a mutant, in seconds")
    parser.add_argument("--without-tests", action="store_true", help="take away the tests that kill the mutants")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    met = [
        harmless(options) if it == "harmless" else mutants(options, it == "crosshair") for it in options.part or parts
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
