#!/usr/bin/env python3
"""Kills ecg at random moments, and checks that nothing is lost, nothing is left, and the next command carries on."""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import ECG_WORKED, ecg, fail, print_table, run, verdict

PR_SET_CHILD_SUBREAPER = 36
PATIENCE = 30
CASES = ["--cases", "100"]
PYTHON = "def first(items: list[int]) -> int:\n    return items[0]\n\n\ndef fee(n: int) -> int:\n    return 21 * n\n"
SCRIPT = """/** @param {number[]} items */
export const first = (items) => items[0].toFixed();
/** @param {number} n */
export const fee = (n) => 21 * n;
"""
ELIXIR = """defmodule NAME do
  @spec first([integer]) :: integer
  def first(items), do: hd(items)
  @spec fee(integer) :: integer
  def fee(n), do: 21 * n
end
"""
MIX = 'defmodule P.MixProject do\n  use Mix.Project\n  def project, do: [app: :p, version: "0.1.0"]\nend\n'
# For each language: a module's path and text, and the project's other files.
LANGUAGES = {
    "python": ("NAME.py", PYTHON, {}),
    "javascript": ("NAME.js", SCRIPT, {"package.json": '{"type": "module"}'}),
    "elixir": ("lib/NAME.ex", ELIXIR, {"mix.exs": MIX, "test/test_helper.exs": "ExUnit.start()\n"}),
}


@dataclass
class Scene:
    """A command, and the project that it starts from."""

    language: str
    name: str
    words: list[str]
    start: Path


def command(words: list[str], sandbox: str = "local") -> list[str]:
    return [str(ecg()), *words, "--sandbox", sandbox, "--jobs", "1"]


def packages(project: Path) -> set[tuple[str, str, str]]:
    """Each package that can be read, with its verdict and the decision on it."""
    listed = json.loads(run(command(["list", "--all", "--json"]), project)[0])
    return {(entry["id"], entry["verdict"], entry["review"] or "") for entry in listed}


def guards(project: Path) -> dict[str, bytes]:
    files = [project / "ecg.lock", *project.glob("test*/guard/**/*")]
    return {str(file.relative_to(project)): file.read_bytes() for file in files if file.is_file()}


def stage(language: str, home: Path) -> list[Scene]:
    """The project has evidence, decisions and guards of one module, and then gains a second."""
    path, text, others = LANGUAGES[language]
    project = home / language

    def write(name: str, content: str) -> None:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(content)

    def scene(name: str, words: list[str]) -> Scene:
        return Scene(language, name, words, Path(shutil.copytree(project, home / f"{language}-{name}")))

    for name, content in others.items():
        write(name, content)
    write(path.replace("NAME", "old"), text.replace("NAME", "Old"))
    run(command(["run", *CASES]), project, ECG_WORKED)
    first, *_, last = sorted(packages(project))
    run(command(["reject", first[0], "--why", "callers check this"]), project)
    run(command(["accept", last[0]]), project)
    run(command(["promote", "--all"]), project)
    write(path.replace("NAME", "new"), text.replace("NAME", "New"))
    scenes = [scene("run", ["run", *CASES]), scene("merge", ["merge", str(home / f"{language}-promote")])]
    run(command(["run", *CASES]), project, ECG_WORKED)
    scenes.append(scene("promote", ["promote", "--all"]))
    write(path.replace("NAME", "old"), text.replace("NAME", "Old").replace("21", "34"))
    return [*scenes, scene("sync", ["guard", "sync", "--accept"])]


@dataclass
class Outcome:
    """What the command does when it is left alone."""

    seconds: float
    packages: set[tuple[str, str, str]]
    guards: dict[str, bytes]


def undisturbed(scene: Scene, sandbox: str) -> Outcome:
    project = Path(shutil.copytree(scene.start, f"{scene.start}-{sandbox}"))
    seconds = run(command(scene.words, sandbox), project, ECG_WORKED)[1]
    return Outcome(seconds, packages(project), guards(project))


def kill(scene: Scene, sandbox: str, whole: Outcome, share: float, home: Path) -> list[str]:
    """Kills the command after this share of its time, and says what is wrong afterwards."""
    project, delay, status = home / "project", share * whole.seconds, 0
    (home / "temp").mkdir(parents=True)
    # A command that ended first was not killed, so it is started again and killed sooner.
    while status >= 0:
        shutil.rmtree(project, ignore_errors=True)
        shutil.copytree(scene.start, project)
        variables, quiet = {**os.environ, "TMPDIR": str(home / "temp")}, subprocess.DEVNULL
        process = subprocess.Popen(
            command(scene.words, sandbox), cwd=project, env=variables, stdout=quiet, stderr=quiet
        )
        time.sleep(delay)
        process.kill()
        status, delay = process.wait(), delay * 0.7

    before, after, old = packages(scene.start), packages(project), guards(scene.start)
    faults = [f"lost {package}" for package in before & whole.packages - after]
    faults += [f"lost the guard file {path}" for path in old.keys() - guards(project).keys()]
    records = {record.parent.name for record in project.glob(".ecg/evidence/*/evidence.ron")}
    faults += [f"damaged {package}" for package in records - {package for package, _, _ in after}]
    for path, content in guards(project).items():
        if not path.endswith(".ecg-draft") and content not in (old.get(path), whole.guards.get(path)):
            faults.append(f"tore {path}")
    # It has another temp folder, so it tidies nothing up for the one that was killed.
    again = subprocess.run(command(scene.words), cwd=project, capture_output=True, text=True, check=False)
    if again.returncode not in ECG_WORKED or (packages(project), guards(project)) != (whole.packages, whole.guards):
        odd = sorted(packages(project) ^ whole.packages) or again.stderr[-300:]
        faults.append(f"the next command ends otherwise, with status {again.returncode}: {odd}")
    return [f"{scene.language} {scene.name} under {sandbox}, at {share:.0%}: {fault}" for fault in faults]


def leftovers(home: Path, has_docker: bool) -> list[str]:
    """Orphans become this process's children, so none that ecg started is missed."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    children = [pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()]
    left = [f"left the process {pid}" for pid in children] + [f"left {path}" for path in home.glob("*/temp/*")]
    if has_docker:
        listing = ["docker", "ps", "--all", "--filter", "label=ecg.run", "--format", '{{.Label "ecg.folder"}}']
        folders = run(listing, home)[0].splitlines()
        left += [f"left a container of {folder}" for folder in folders if folder.startswith(str(home))]
    return left


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--sandboxes", nargs="+", choices=["local", "docker"], default=["local", "docker"])
    options = parser.parse_args()
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        fail("cannot adopt orphaned processes\nhint: run this on Linux")
    started, chance = time.monotonic(), random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        home = Path(folder).resolve()
        staged = pool.map(lambda language: stage(language, home), options.languages)
        pairs = [(scene, sandbox) for scenes in staged for scene in scenes for sandbox in options.sandboxes]
        # A merge starts no sandbox.
        pairs = [pair for pair in pairs if pair[0].name != "merge" or pair[1] == options.sandboxes[0]]
        chance.shuffle(pairs)
        pairs = pairs[: options.kills]
        wholes = list(pool.map(lambda pair: undisturbed(*pair), pairs))
        plan = [(nth % len(pairs), chance.random(), home / str(nth)) for nth in range(options.kills)]
        jobs = [pool.submit(kill, *pairs[at], wholes[at], share, place) for at, share, place in plan]
        faults = [fault for job in jobs for fault in job.result()]
        deadline = time.monotonic() + PATIENCE
        while (left := leftovers(home, "docker" in options.sandboxes)) and time.monotonic() < deadline:
            time.sleep(0.2)

    counts = Counter((pairs[at][0].name, pairs[at][0].language) for at, _, _ in plan)
    names = sorted({name for name, _ in counts})
    rows = [[name, *(str(counts[name, language]) for language in options.languages)] for name in names]
    print_table([["kills", *options.languages], *rows])
    print(*faults, *left, sep="\n")
    print(f"{options.kills} kills in {time.monotonic() - started:.0f} s, under {' and '.join(options.sandboxes)}")
    print(f"nothing lost, and the next command carries on: {verdict(not faults)}")
    print(f"no container, process or temp folder left: {verdict(not left)}")
    return int(bool(faults or left))


if __name__ == "__main__":
    sys.exit(main())
