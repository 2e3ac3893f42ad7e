#!/usr/bin/env python3
"""Cases a second beside Hypothesis, the time to the first finding, and ecg's own memory."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import ECG_WORKED, FIXTURES, ROOT, ecg, environment, fail, on_one_core, print_table, python, run, verdict

LEAST_RATIO = {"local": 100, "docker": 50}
MOST_SECONDS = {"local": 1, "docker": 2}
MOST_MEGABYTES = 200
MOST_GROWTH = 1.2
EXAMPLE = ROOT / "examples" / "shop"


@contextmanager
def fresh_copy(project: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(shutil.copytree(project, Path(scratch, project.name), ignore=shutil.ignore_patterns(".*")))


def hypothesis_rate(cases: int) -> tuple[str, float]:
    peer = environment("hypothesis")
    with fresh_copy(FIXTURES / "postage") as project:
        shutil.copy(FIXTURES / "hypothesis_harness.py", project)
        output, seconds = run(on_one_core([python(peer), "hypothesis_harness.py", str(cases)]), project)
    version, ran = output.split()
    return version, int(ran) / seconds


def ecg_rate(sandbox: str, cases: int) -> float:
    command = [str(ecg()), "run", "--sandbox", sandbox, "--cases", str(cases), "--jobs", "1", "--json"]
    with fresh_copy(FIXTURES / "postage") as project:
        output, seconds = run(on_one_core(command), project)
    return int(json.loads(output)["cases"]) / seconds


def first_finding(sandbox: str) -> float:
    command = [str(ecg()), "run", "--sandbox", sandbox]
    with fresh_copy(EXAMPLE) as project:
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            assert process.stdout
            printed = b""
            for line in process.stdout:
                if line.startswith(b"bug-"):
                    seconds = time.perf_counter() - started
                    process.terminate()
                    process.stdout.read()
                    return seconds
                printed += line
    fail(f"ecg printed no finding for the example\n{printed.decode(errors='replace')}")


def peak_megabytes(sandbox: str, cases: int) -> tuple[int, float]:
    """The cases that ran on the example, and the most that ecg's own process held. Workers are not counted."""
    command = [str(ecg()), "run", "--sandbox", sandbox, "--json", "--cases"]
    with fresh_copy(EXAMPLE) as project:
        targets = len(json.loads(run([*command, "1"], project, ECG_WORKED)[0])["targets"])
    command.append(str(-(-cases // targets)))
    peak = 0
    with fresh_copy(EXAMPLE) as project, tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, cwd=project, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            # The kernel keeps the high-water mark, so only the last moment can be missed. A zombie has none.
            if mark := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(mark[1])
            time.sleep(0.01)
        if process.returncode not in ECG_WORKED or not peak:
            fail(f"`{' '.join(command)}` exited with {process.returncode}, and its memory was not measured")
        output.seek(0)
        return int(json.load(output)["cases"]), peak * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", choices=list(LEAST_RATIO), default="local")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of cases, to shorten a trial")
    parser.add_argument("--runs", type=int, default=5, help="how often the first finding is timed")
    options = parser.parse_args()
    sandbox = options.sandbox

    # The first use of a sandbox may build its image, as the first use of a peer installs it.
    ecg_rate(sandbox, 1)
    version, theirs = hypothesis_rate(round(30_000 * options.scale))
    ours = ecg_rate(sandbox, round(5_000_000 * options.scale))
    wait = statistics.median(first_finding(sandbox) for _ in range(options.runs))
    (few, low), (many, high) = (peak_megabytes(sandbox, round(cases * options.scale)) for cases in (1e6, 1e7))

    ratio, seconds = LEAST_RATIO[sandbox], MOST_SECONDS[sandbox]
    checks = [
        ("ecg over Hypothesis", f"{ours / theirs:.0f}x", f"at least {ratio}x", ours >= ratio * theirs),
        (f"first finding, median of {options.runs}", f"{wait:.2f} s", f"at most {seconds} s", wait <= seconds),
        (f"memory at {few:,} cases", f"{low:.0f} MB", f"under {MOST_MEGABYTES} MB", low < MOST_MEGABYTES),
        (f"memory at {many:,} cases", f"{high:.0f} MB", f"under {MOST_MEGABYTES} MB", high < MOST_MEGABYTES),
        ("growth of memory", f"{high / low:.2f}x", f"at most {MOST_GROWTH}x", high <= MOST_GROWTH * low),
    ]
    print_table(
        [
            (f"sandbox: {sandbox}", "measured", "target", ""),
            (f"Hypothesis {version}, cases a second", f"{theirs:,.0f}", "", ""),
            ("ecg, cases a second", f"{ours:,.0f}", "", ""),
            *((name, measured, target, verdict(met)) for name, measured, target, met in checks),
        ]
    )
    return 0 if all(check[-1] for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
