#!/usr/bin/env python3
"""Cases a second on one JavaScript function, beside Jazzer.js with a hand-written harness."""

from __future__ import annotations

import argparse
import json
import shutil
import sys

from common import ECG_WORKED, FIXTURES, compare_rates, ecg, on_one_core, run
from npm import installed
from throughput import fresh_copy

LEAST_RATIO = 2
VERSION = "4.0.0"


def jazzer_rate(cases: int, node: str) -> float:
    modules = installed("@jazzer.js/core", VERSION) / "node_modules"
    with fresh_copy(FIXTURES / "parcels") as project:
        shutil.copy(FIXTURES / "jazzer_harness.js", project)
        (project / "node_modules").symlink_to(modules)
        # Its fastest way: no event loop, and no detectors.
        options = ["--sync", "--disableBugDetectors", ".*", "--", f"-runs={cases}", "-seed=1"]
        command = [node, str(modules / ".bin" / "jazzer"), "jazzer_harness.js", *options]
        return cases / run(on_one_core(command), project)[1]


def ecg_rate(cases: int) -> float:
    command = [str(ecg()), "run", "--sandbox", "local", "--cases", str(cases), "--jobs", "1", "--json"]
    with fresh_copy(FIXTURES / "parcels") as project:
        output, seconds = run(on_one_core(command), project, ECG_WORKED)
    return int(json.loads(output)["cases"]) / seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=3_000_000, help="how many each tool runs")
    parser.add_argument("--node", default="node", help="what runs Jazzer.js, whose add-on needs glibc 2.38")
    options = parser.parse_args()
    theirs, ours = jazzer_rate(options.cases, options.node), ecg_rate(options.cases)
    return compare_rates("", "Jazzer.js", VERSION, theirs, ours, LEAST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
