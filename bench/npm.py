#!/usr/bin/env python3
"""Branch coverage by c8 of the guards that ecg promotes for packages from npm, and the bugs that it confirms there."""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from common import CACHE, ECG_WORKED, ROOT, ecg, on_one_core, print_table, run, verdict

LEAST_MEDIAN = 70
PACKAGES = {
    "camelcase": "8.0.0",
    "dayjs": "1.11.13",
    "deepmerge": "4.3.1",
    "ipaddr.js": "2.2.0",
    "mime-types": "2.1.35",
    "ms": "2.1.3",
    "pluralize": "8.0.0",
    "query-string": "9.1.1",
    "semver": "7.6.3",
    "yocto-queue": "1.1.1",
}


def installed(name: str, version: str) -> Path:
    """A project that holds nothing but this package."""
    folder = CACHE / "npm" / f"{name}-{version}"
    if not (folder / "node_modules" / name).is_dir():
        run(["npm", "install", "--ignore-scripts", "--prefix", folder, f"{name}@{version}"], ROOT)
    return folder


def measure(name: str, budget: int) -> tuple[float, bool, list[str]]:
    """The share of branches, whether all guards are green, and the confirmed bugs."""
    project, c8 = installed(name, PACKAGES[name]), installed("c8", "10.1.3") / "node_modules" / ".bin" / "c8"
    for earlier in (".ecg", "tests", "coverage"):
        shutil.rmtree(project / earlier, ignore_errors=True)
    (project / "ecg.lock").unlink(missing_ok=True)
    options = ["--env", str(project), "--sandbox", "local", "--jobs", "1"]
    run(on_one_core([ecg(), "run", name, "--budget", f"{budget}s", *options]), project, ECG_WORKED)
    listed = json.loads(run([ecg(), "list", "--json"], project)[0])
    bugs = [
        f"{it['id']} {it['target']} {it['summary']}"
        for it in listed
        if (it["kind"], it["verdict"]) == ("bug", "confirmed")
    ]
    run([ecg(), "promote", "--all", "--runner", "node", *options], project, (0, 2))
    guards = sorted(map(str, project.glob("tests/guard/*.test.*")))
    if not guards:
        return 0, False, bugs
    scope = ["--exclude-node-modules=false", "--exclude=tests", f"--include=node_modules/{name}/**"]
    command = [str(c8), *scope, "--reporter=json-summary", "node", "--test", *guards]
    is_green = subprocess.run(command, cwd=project, capture_output=True, check=False).returncode == 0
    branches = json.loads((project / "coverage" / "coverage-summary.json").read_text())["total"]["branches"]
    return 100 * branches["covered"] / max(branches["total"], 1), is_green, bugs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", default=list(PACKAGES))
    parser.add_argument("--budget", type=int, default=30, help="seconds for each package")
    options = parser.parse_args()
    results = {name: measure(name, options.budget) for name in options.packages}
    median = statistics.median(share for share, _, _ in results.values())
    met = median >= LEAST_MEDIAN and all(is_green for _, is_green, _ in results.values())
    rows = [
        (name, f"{share:.0f}%", "green" if is_green else "RED", str(len(bugs)))
        for name, (share, is_green, bugs) in results.items()
    ]
    last = ("median", f"{median:.0f}%", f"at least {LEAST_MEDIAN}%", verdict(met))
    print_table([("package", "branches", "guards", "bugs"), *rows, last])
    print(*(bug for _, _, bugs in results.values() for bug in bugs), sep="\n")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
