#!/usr/bin/env python3
"""Mutants really run a second on one core, by ecg and by Stryker, on the suites of packages from npm."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import CACHE, ECG_WORKED, ROOT, Command, ecg, fail, on_one_core, print_table, run, verdict
from mutants import Pace, watch
from packages import NOT_RUN

TARGET = 5
STRYKER = "9.5.1"


class Package(NamedTuple):
    name: str
    version: str
    runner: str
    needs: tuple[str, ...]


PACKAGES = (
    Package(
        "card-validator",
        "10.0.4",
        "jest",
        ("credit-card-type@10", "jest@30", "jest-environment-jsdom@30", "ts-jest@29", "@types/jest@30"),
    ),
    Package("@braintree/sanitize-url", "7.1.2", "vitest", ("vitest@4.0", "happy-dom@20")),
)


def unpack(package: Package, into: Path) -> Path:
    """Its source, tests and config as they were published, beside a node_modules that is installed once."""
    folder = CACHE / "stryker" / f"{package.name}-{package.version}"
    if not (folder / "node_modules" / package.name).is_dir():
        peers = [f"@stryker-mutator/{name}@{STRYKER}" for name in ("core", f"{package.runner}-runner")]
        wanted = [f"{package.name}@{package.version}", *package.needs, "typescript@5", "@types/node@20", *peers]
        run(["npm", "install", "--ignore-scripts", "--prefix", folder, *wanted], ROOT)
    shutil.copytree(folder / "node_modules" / package.name, into, ignore=shutil.ignore_patterns("dist"))
    (into / "node_modules").symlink_to(folder / "node_modules")
    return into


def by_ecg(project: Path) -> Pace:
    command: Command = [ecg(), "vet", "--json", "--jobs", "1", "--cases", "1", "--sandbox", "local"]
    report = json.loads(run(on_one_core(command), project, ECG_WORKED)[0])
    mutants = report["mutants"]
    if report["unfinished"] or not mutants["killed"]:
        fail(f"ecg did not finish with {project.name}: {report['unfinished'] or 'it killed no mutant'}")
    return Pace(sum(it["status"] not in NOT_RUN for it in mutants["list"]), mutants["killed"], mutants["seconds"])


def by_stryker(package: Package, project: Path, cap: float) -> Pace:
    settings = {
        "testRunner": package.runner,
        "plugins": [f"@stryker-mutator/{package.runner}-runner", "./tally.mjs"],
        "mutate": ["src/**/*.{js,ts}", "!src/__tests__/**"],
        "coverageAnalysis": "perTest",
        "concurrency": 1,
        "inPlace": True,
        "reporters": ["tally"],
    }
    (project / "stryker.conf.json").write_text(json.dumps(settings))
    (project / "tally.mjs").write_text(
        "const factory = () => ({ onMutantTested: (it) => console.log(`tested ${it.status}`) });\n"
        'export const strykerPlugins = [{ kind: "Reporter", name: "tally", factory }];\n'
    )

    def count(output: str) -> tuple[int, int]:
        fates = re.findall(r"tested (Killed|Timeout|Survived)", output)
        return len(fates), len(fates) - fates.count("Survived")

    return watch([project / "node_modules" / ".bin" / "stryker", "run"], project, project, cap, count)


def main() -> int:
    names = [package.name for package in PACKAGES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", action="append", choices=names, help="only this one; may be repeated")
    parser.add_argument("--cap", type=float, default=30, help="seconds for Stryker on each package")
    options = parser.parse_args()
    rows, met = [["package", "tool", "ran", "killed", "seconds", "a second", "ecg is", "target"]], True
    for package in (package for package in PACKAGES if package.name in (options.package or names)):
        with tempfile.TemporaryDirectory() as folder:
            ours = by_ecg(unpack(package, Path(folder, "ecg")))
            theirs = by_stryker(package, unpack(package, Path(folder, "stryker")), options.cap)
        for tool, pace in (("ecg", ours), ("Stryker", theirs)):
            seconds = f"{pace.seconds:.2f}" + ("" if pace.whole else " (cut)")
            name = f"{package.name} ({package.runner})"
            rows.append([name, tool, str(pace.ran), str(pace.killed), seconds, f"{pace.rate:.1f}", "", ""])
        ratio = ours.rate / theirs.rate
        rows[-1][-2:] = f"{ratio:.1f}x", f"{TARGET}x {verdict(ratio >= TARGET)}"
        met &= ratio >= TARGET
    print_table(rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
