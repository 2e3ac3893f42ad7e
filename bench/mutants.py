#!/usr/bin/env python3
"""Mutants really run a second on one core, by ecg, mutmut and fest, on the suites of real packages."""

from __future__ import annotations

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from select import select
from typing import NamedTuple

from common import Command, environment, fail, on_one_core, print_table, verdict
from packages import NAMES, NOT_RUN, PACKAGES, Package, unpack, vet

TARGETS = {"mutmut": 5, "fest": 2}


class Pace(NamedTuple):
    ran: int
    killed: int
    seconds: float
    whole: bool = True

    @property
    def rate(self) -> float:
        return self.ran / self.seconds


def watch(command: Command, project: Path, env: Path, cap: float, count: Callable[[str], tuple[int, int]]) -> Pace:
    """A peer that is cut short is timed from its first result, so that its start-up does not count against it."""
    # Without a root folder, fest's workers give tests other ids than it asks for, and run none.
    variables = {"PATH": f"{env}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(env), "PYTEST_ADDOPTS": "--rootdir=."}
    started, output, first, whole = time.perf_counter(), b"", None, False
    with subprocess.Popen(
        on_one_core(command),
        cwd=project,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as peer:
        assert peer.stdout
        while not whole and (left := started + cap - time.perf_counter()) > 0:
            if select([peer.stdout], [], [], left)[0]:
                part = os.read(peer.stdout.fileno(), 1 << 16)
                output, whole = output + part, not part
                if not first and (tally := count(output.decode(errors="replace")))[0]:
                    first = (*tally, time.perf_counter())
        ended = time.perf_counter()
        os.killpg(peer.pid, signal.SIGKILL)
    ran, killed = count(output.decode(errors="replace"))
    if not first or not killed:
        fail(f"{command[0]} killed no mutant of {project.name} in {cap} s\n{output[-2000:].decode(errors='replace')}")
    return (
        Pace(ran, killed, ended - started)
        if whole
        else Pace(ran - first[0], killed - first[1], ended - first[2], whole=False)
    )


def mutmut(package: Package, project: Path, env: Path, cap: float) -> Pace:
    def count(output: str) -> tuple[int, int]:
        tallies = re.findall(r"🎉 (\d+) .*?⏰ (\d+) +🤔 (\d+) +🙁 (\d+)", output) or [("0",)]
        return sum(map(int, tallies[-1])), int(tallies[-1][0])

    with (project / "setup.cfg").open("a") as settings:
        # It runs the tests in a copy, and they may read any file beside them.
        beside = [package.tests, *(file.name for file in project.glob("[A-Z]*") if file.is_file())]
        settings.write(f"\n[mutmut]\nsource_paths={package.source.partition('/')[0]}\n")
        settings.write("also_copy=" + "".join(f"\n  {name}" for name in beside) + "\n")
        settings.write(f"pytest_add_cli_args_test_selection={package.tests}\n")
    return watch(["mutmut", "run", "--max-children", "1"], project, env, cap, count)


def fest(package: Package, project: Path, env: Path, cap: float) -> Pace:
    def count(output: str) -> tuple[int, int]:
        fates = re.findall(r"\[\d+/\d+\].*?(KILLED|SURVIVED|TIMEOUT)", output)
        return len(fates), fates.count("KILLED")

    flags = ["--source", package.source, "--workers", "1", "--backend", "plugin", "--progress", "verbose"]
    return watch(["fest", "run", *flags, "--timeout", "1"], project, env, cap, count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", action="append", choices=NAMES, help="only this one; may be repeated")
    parser.add_argument("--cap", type=float, default=30, help="seconds for each peer on each package")
    options = parser.parse_args()
    plain, peers = environment("pytest"), environment("pytest", "pytest-cov", "mutmut", "fest-mutate")
    rows, met = [["package", "tool", "ran", "killed", "seconds", "a second", "ecg is", "target"]], True
    for package in (package for package in PACKAGES if package.name in (options.package or NAMES)):
        with tempfile.TemporaryDirectory() as folder:
            mutants = vet(unpack(package, plain, Path(folder, "ecg")), plain)
            ran = sum(mutant["status"] not in NOT_RUN for mutant in mutants["list"])
            paces = {"ecg": Pace(ran, mutants["killed"], mutants["seconds"])}
            for peer in (mutmut, fest):
                project = unpack(package, plain, Path(folder, peer.__name__))
                paces[peer.__name__] = peer(package, project, peers, options.cap)
        for tool, pace in paces.items():
            seconds = f"{pace.seconds:.2f}" + ("" if pace.whole else " (cut)")
            rows.append([package.name, tool, str(pace.ran), str(pace.killed), seconds, f"{pace.rate:.1f}", "", ""])
            if tool in TARGETS:
                ratio = paces["ecg"].rate / pace.rate
                rows[-1][-2:] = f"{ratio:.1f}x", f"{TARGETS[tool]}x {verdict(ratio >= TARGETS[tool])}"
                met &= ratio >= TARGETS[tool]
    print_table(rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
