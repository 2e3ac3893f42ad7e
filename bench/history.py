#!/usr/bin/env python3
"""Replays consecutive releases of a real package over guards promoted at the first."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from common import CACHE, ECG_WORKED, ecg, environment, print_table, python, run, verdict

PACKAGE = "humanize"
RELEASES = (
    "3.10.0 3.11.0 3.12.0 3.13.0 3.13.1 3.14.0 4.0.0 4.1.0 4.2.0 4.2.1 4.2.2 "
    "4.2.3 4.3.0 4.4.0 4.5.0 4.6.0 4.7.0 4.8.0 4.9.0 4.10.0 4.11.0"
)
OUTCOMES = ("fixed", "repinned", "retired", "left")


def check_out(release: str, project: Path, tools: Path) -> None:
    """Puts a release's files in the place of the last one's."""
    wheels = CACHE / "history" / f"{PACKAGE}-{release}"
    if not any(wheels.glob("*.whl")):
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(wheels)]
        run([python(tools), "-m", "pip", "download", *options, f"{PACKAGE}=={release}"], project)
    for old in project.glob(f"{PACKAGE}*"):
        shutil.rmtree(old)
    with zipfile.ZipFile(next(wheels.glob("*.whl"))) as wheel:
        wheel.extractall(project)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", default=RELEASES, help="in their order, with spaces between")
    parser.add_argument("--budget", default="5s", help="for exploring the first")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the project")
    options = parser.parse_args()
    first, *later = options.releases.split()
    tools = environment("pytest==8.3.5", "setuptools==75.8.0")
    command = [str(ecg()), "--env", str(tools), "--json"]
    rows: list[tuple[str, ...]] = [("release", "guards", "pytest", "check", *OUTCOMES, "afterwards")]
    are_real = is_carried = True
    with tempfile.TemporaryDirectory() as scratch:
        project = options.keep or Path(scratch)
        project.mkdir(exist_ok=True)

        def is_red() -> bool:
            pytest = [str(python(tools)), "-B", "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider"]
            return subprocess.run(pytest, cwd=project, capture_output=True, check=False).returncode != 0

        def check() -> tuple[int, int]:
            results = json.loads(run([*command, "guard", "check"], project, ECG_WORKED)[0])["results"]
            return len(results), sum(result["status"] != "holds" for result in results)

        check_out(first, project, tools)
        run([*command, "run", "--budget", options.budget], project, ECG_WORKED)
        run([*command, "promote", "--all"], project)
        # From here on it is a fresh clone.
        shutil.rmtree(project / ".ecg")
        for release in later:
            check_out(release, project, tools)
            red, (guards, alarms) = is_red(), check()
            are_real &= red == bool(alarms)
            counts: Counter[str] = Counter()
            afterwards = ""
            if red or alarms:
                tests = json.loads(run([*command, "guard", "sync", "--accept"], project, ECG_WORKED)[0])["tests"]
                counts.update(test["outcome"] for test in tests)
                for test in tests:
                    print(f"{release} {test['outcome']} {test['test']}: {test['reason']}", file=sys.stderr)
                    if test["outcome"] == "left" and test["evidence"]:
                        run([*command, "guard", "retire", test["test"], "--why", test["reason"]], project)
                afterwards = "red" if is_red() or check()[1] else "green"
                is_carried &= afterwards == "green"
            cells = (guards, "red" if red else "green", alarms, *(counts[outcome] for outcome in OUTCOMES), afterwards)
            rows.append((release, *map(str, cells)))
    print_table(rows)
    print(f"\n`guard check` raises an alarm exactly where plain pytest is red: {verdict(are_real)}")
    print(f"`guard sync --accept`, and `guard retire` for what it left, reach the end: {verdict(is_carried)}")
    return 0 if are_real and is_carried else 1


if __name__ == "__main__":
    sys.exit(main())
