#!/usr/bin/env python3
"""Time to a planted fault in a GenServer, beside PropEr with a hand-written model. Start-up is left out of both."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections import defaultdict
from statistics import median

from common import ECG_WORKED, FIXTURES, ROOT, ecg, on_one_core, print_table, run, verdict
from throughput import fresh_copy

DEPOT = ROOT / "examples" / "otp-depot"
MOST_RATIO = 0.5


def proper_times(rounds: int) -> dict[str, list[float]]:
    """The server that never replies has no model: PropEr would wait five seconds for it."""
    times = defaultdict(list)
    with fresh_copy(DEPOT) as project:
        run(["elixirc", "-o", project, "lib"], project)
        command = ["elixir", "-pa", str(project), str(FIXTURES / "proper_models.exs"), str(rounds)]
        for line in run(on_one_core(command), project)[0].splitlines():
            server, microseconds, _shrunk = line.split()
            times[server].append(int(microseconds) / 1000)
    return times


def ecg_times(servers: list[str], rounds: int) -> dict[str, list[float]]:
    """A module's seed comes from its name, so each round is a renamed copy. As for PropEr, the first loads the code."""
    times = defaultdict(list)
    with fresh_copy(DEPOT) as project:
        for path in [*project.glob("lib/*/*.ex"), *project.glob("test/*_props.exs")]:
            for nth in range(rounds + 1):
                path.with_name(f"r{nth}_{path.name}").write_text(path.read_text().replace("Depot.", f"R{nth:02}."))
            path.unlink()
        # A rule's findings belong to the module that states it.
        modules = {server.replace("Depot.", "").replace("Account", "AccountProps"): server for server in servers}
        targets = [f"R{nth:02}.{name}" for nth in range(rounds + 1) for name in modules]
        options = ["--sandbox", "local", "--jobs", "1", "--cases", "400", "--json"]
        output, _ = run(on_one_core([ecg(), "explore", *targets, *options]), project, ECG_WORKED)
    for module in json.loads(output)["modules"]:
        nth, name = module["module"].split(".")
        if nth != "R00":
            times[modules[name]].append(1000 * (module["seconds_to_finding"] or math.inf))
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="how many seeds each tool gets")
    rounds = parser.parse_args().rounds
    theirs = proper_times(rounds)
    ours = ecg_times(list(theirs), rounds)
    rows = [(server, median(theirs[server]), median(ours[server])) for server in theirs]
    proper, own = (median(time for times in tool.values() for time in times) for tool in (theirs, ours))
    table = [(name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}") for name, a, b in [*rows, ("all", proper, own)]]
    print_table([("median ms", "PropEr", "ecg", "ratio"), *table])
    print(f"target: at most {MOST_RATIO}, {verdict(own <= MOST_RATIO * proper)}")
    return 0 if own <= MOST_RATIO * proper else 1


if __name__ == "__main__":
    sys.exit(main())
