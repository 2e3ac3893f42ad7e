#!/usr/bin/env python3
"""Cases a second on a function that writes a row, beside Hypothesis's support for Django."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from common import FIXTURES, compare_rates, ecg, environment, fail, on_one_core, python, run
from throughput import fresh_copy

LEAST_RATIO = 2
PROJECT = FIXTURES / "signups"


def hypothesis_rate(peer: Path, cases: int) -> tuple[str, float]:
    os.environ["CASES"] = str(cases)
    with fresh_copy(PROJECT) as project:
        shutil.copy(FIXTURES / "hypothesis_django_harness.py", project / "test_desk.py")
        output, seconds = run(on_one_core([python(peer), "manage.py", "test", "--verbosity", "0"]), project)
    version, ran = next(line for line in output.splitlines() if line[:1].isdigit()).split()
    return version, int(ran) / seconds


def ecg_rate(peer: Path, sandbox: str, cases: int) -> float:
    options = ["--env", str(peer), "--sandbox", sandbox, "--cases", str(cases), "--jobs", "1", "--json"]
    with fresh_copy(PROJECT) as project:
        output, seconds = run(on_one_core([str(ecg()), "run", "signups.desk", *options]), project)
        pins = (path.read_text() for path in project.glob(".ecg/evidence/pin-*/evidence.ron"))
        if cases > 1 and not any("Rows(" in pin for pin in pins):
            fail("ecg pinned no row, so its cases may not have written any")
    return int(json.loads(output)["cases"]) / seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", choices=["local", "docker"], default="local")
    parser.add_argument("--cases", type=int, default=20_000, help="for each tool")
    options = parser.parse_args()

    peer = environment("django", "hypothesis")
    # The first use of a sandbox may build its image, as the first use of a peer installs it.
    ecg_rate(peer, options.sandbox, 1)
    version, theirs = hypothesis_rate(peer, options.cases)
    ours = ecg_rate(peer, options.sandbox, options.cases)
    return compare_rates(f"sandbox: {options.sandbox}", "Hypothesis", version, theirs, ours, LEAST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
