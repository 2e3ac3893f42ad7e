#!/usr/bin/env python3
"""Times ecg on many modules, with one job and with two, and on large real projects."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from common import CACHE, ECG_WORKED, Command, ecg, environment, fail, on_one_core, print_table, python, run, verdict

DJANGO = "django==5.2.20"
TYPESCRIPT = "rxjs@7.8.2"
MODULE = """def _floor(amount: int) -> int:
    return max(amount, {number})


def fee_{number}(amount: int) -> int:
    return _floor(amount) + 1
"""
# No input takes the first branch, so the search does not run dry.
BUSY = """def label_{number}(text: str, width: int) -> str:
    if len(text) < 0:
        return ""
    return text.strip().upper() if width > {number} else text.lower()
"""


class Measured(NamedTuple):
    report: dict[str, Any]
    seconds: float
    megabytes: float


def measure(command: Command, folder: Path) -> Measured:
    """The memory is the peak of ecg's own process, without its workers."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen([*command, "--json"], cwd=folder, stdout=output, stderr=errors)
        while process.poll() is None:
            with suppress(OSError, IndexError):
                peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode not in ECG_WORKED:
            fail(f"ecg exited with {process.returncode}\n{errors.read()[-2000:]}")
        return Measured(json.load(output), seconds, peak / 1024)


def generate(folder: Path, count: int, text: str) -> Path:
    for number in range(count):
        package = folder / "tariffs" / f"zone{number // 50}"
        package.mkdir(parents=True, exist_ok=True)
        for level in (package, package.parent):
            (level / "__init__.py").touch()
        (package / f"rate{number}.py").write_text(text.format(number=number))
    return folder


def modules(scratch: Path, sizes: list[int]) -> bool:
    rows = [
        ["modules", "first run", "own memory", "rerun", "left alone", "after one edit", "left alone", "rerun target"]
    ]
    firsts, are_quick = [], []
    for count in sizes:
        project = generate(scratch / str(count), count, MODULE)
        # The budget is never reached: each module ends when it has no more news.
        command: Command = [ecg(), "run", "--budget", "2h"]
        first, again = measure(command, project), measure(command, project)
        if sum(target["pins"] > 0 for target in first.report["targets"]) != count:
            fail(f"not all of the {count} modules were pinned")
        (project / "tariffs/zone0/rate0.py").write_text(MODULE.format(number=0).replace("+ 1", "+ 2"))
        edited = measure(command, project)
        firsts.append(first.seconds)
        are_quick.append(again.seconds < max(first.seconds / 10, 2))
        later = [cell for it in (again, edited) for cell in (f"{it.seconds:.2f} s", str(len(it.report["left_alone"])))]
        rows.append([str(count), f"{first.seconds:.1f} s", f"{first.megabytes:.0f} MB", *later, verdict(are_quick[-1])])
    print_table(rows)
    growth, most = firsts[1] / firsts[0], 1.2 * sizes[1] / sizes[0]
    print(f"\nthe time grew {growth:.1f}x (at most {most:.0f}x): {verdict(growth <= most)}")
    return growth <= most and all(are_quick)


def jobs(scratch: Path, seconds: int) -> bool:
    if len(os.sched_getaffinity(0)) < 2:
        fail("this needs two cores")
    rows = [["modules", "one job on one core", "two jobs", "ratio", "at least 1.7"]]
    ratios: list[float] = []
    for count in (1, 8):
        cases = []
        for number in (1, 2):
            project = generate(scratch / f"{count}-{number}", 8, BUSY)
            if count == 1:
                for path in project.glob("tariffs/zone0/rate*.py"):
                    path.unlink()
                (project / "tariffs/zone0/rate.py").write_text("\n\n".join(BUSY.format(number=it) for it in range(8)))
            command: Command = [ecg(), "explore", "--budget", f"{seconds}s", "--jobs", str(number)]
            # A container's worker would not be held to ecg's core.
            command = [*command, "--sandbox", "local"]
            done = measure(on_one_core(command) if number == 1 else command, project)
            cases.append(done.report["cases"] / done.seconds)
        ratios.append(cases[1] / cases[0])
        rows.append([str(count), *(f"{it:,.0f}/s" for it in cases), f"{ratios[-1]:.2f}", verdict(ratios[-1] >= 1.7)])
    print_table(rows)
    return min(ratios) >= 1.7


def django(scratch: Path) -> tuple[Path, Command, Command]:
    """Django's source as a project of its own, the flags for ecg, and the plain runner."""
    installed = next(environment(DJANGO).glob("lib/*/site-packages/django"))
    shutil.copytree(installed, scratch / "django", ignore=shutil.ignore_patterns("__pycache__"))
    tools = environment("asgiref==3.8.1", "sqlparse==0.5.3", "pytest==8.4.2")
    return scratch, ["--env", tools], [python(tools), "-m", "pytest", "-q", "tests/guard"]


def typescript(scratch: Path, package: str) -> tuple[Path, Command, Command]:
    """Likewise for the TypeScript that a package ships in src/."""
    tools = CACHE / f"scale-{package.replace('/', '-')}"
    if not (tools / "ready").exists():
        tools.mkdir(parents=True, exist_ok=True)
        run(["npm", "install", "--ignore-scripts", "--prefix", tools, package, "vitest@2"], tools)
        (tools / "ready").touch()
    name = package.rpartition("@")[0]
    installed = tools / "node_modules" / name
    shutil.copytree(installed / "src", scratch / "src", ignore=shutil.ignore_patterns("tsconfig*.json"))
    shutil.copytree(tools / "node_modules", scratch / "node_modules", symlinks=True)
    shutil.rmtree(scratch / "node_modules" / name)
    manifest = {"name": name, "type": "module", "main": "src/index.ts", "devDependencies": {"vitest": "2"}}
    (scratch / "package.json").write_text(json.dumps(manifest))
    return scratch, [], ["node", "node_modules/vitest/vitest.mjs", "run", "tests/guard"]


def real(project: Path, flags: Command, runner: Command, seconds: int) -> bool:
    done = measure([ecg(), "run", "--budget", f"{seconds}s", *flags], project)
    reached = sum(module["cases"] > 0 for module in done.report["modules"])
    pins = sum(target["pins"] for target in done.report["targets"])
    print(f"{done.report['cases']:,} cases in {reached} of {len(done.report['modules'])} modules, {pins:,} pins")
    is_on_time, is_small = done.seconds <= seconds, done.megabytes < 500
    print(f"run: {done.seconds:.1f} s of {seconds} s: {verdict(is_on_time)}")
    print(f"ecg's own peak memory: {done.megabytes:.0f} MB, under 500: {verdict(is_small)}", flush=True)
    promoted = measure([ecg(), "promote", "--all", *flags], project)
    print(f"promote --all: {promoted.seconds:.1f} s, {promoted.megabytes:.0f} MB", flush=True)
    guards = subprocess.run(runner, cwd=project, capture_output=True, text=True, check=False)
    is_green = guards.returncode == 0
    print(*guards.stdout.strip().splitlines()[-5 if is_green else -40 :], sep="\n")
    if not is_green:
        print(guards.stderr[-4000:])
    print(f"guards green under the plain runner: {verdict(is_green)}")
    return is_on_time and is_small and is_green


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("modules").add_argument("--sizes", type=int, nargs=2, default=[100, 1000])
    commands.add_parser("jobs").add_argument("--seconds", type=int, default=8)
    large = commands.add_parser("real")
    large.add_argument("project", choices=["django", "typescript"])
    large.add_argument("--seconds", type=int, default=300, help="the budget of the run")
    large.add_argument("--package", default=TYPESCRIPT, help="NAME@VERSION, with its TypeScript in src/")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.command == "modules":
            met = modules(scratch, options.sizes)
        elif options.command == "jobs":
            met = jobs(scratch, options.seconds)
        else:
            project = django(scratch) if options.project == "django" else typescript(scratch, options.package)
            met = real(*project, options.seconds)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
