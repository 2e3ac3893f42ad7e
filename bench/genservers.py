#!/usr/bin/env python3
"""From nothing to a green suite, on a generated project of varied GenServers, on two cores."""

from __future__ import annotations

import argparse
import json
import os
import random
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from string import Template

from common import ECG_WORKED, FIXTURES, ecg, print_table, run, verdict

SERVERS = 1000
MOST_SECONDS = 600
MOST_BYTES = 2 * 10**9
MANIFEST = """defmodule Fleet.MixProject do
  use Mix.Project

  def project, do: [app: :fleet, version: "0.1.0"]
end
"""
ADDING = ["add", "push", "record", "offer", "admit", "store"]
TAKING = ["take", "release", "claim", "drain", "pull"]
READING = ["peek", "status", "report", "view"]


def generate(project: Path, count: int) -> None:
    """Each server has one of the designs, with its own names, limits and way of starting."""
    designs = sorted((FIXTURES / "genservers").glob("*.ex.txt"))
    for folder in ("lib", "test"):
        (project / folder).mkdir(parents=True)
    (project / "mix.exs").write_text(MANIFEST)
    (project / "test" / "test_helper.exs").write_text("ExUnit.start()\n")
    for number in range(count):
        design, chance = designs[number % len(designs)], random.Random(number)
        name, is_named = f"{design.name.split('.')[0]}{number}", chance.random() < 0.25
        words = {
            "add": chance.choice(ADDING),
            "take": chance.choice(TAKING),
            "read": chance.choice(READING),
            "limit": chance.randint(2, 6),
            "step": chance.randint(2, 50),
            "type": "" if is_named else "GenServer.server(), ",
            "only_type": "" if is_named else "GenServer.server()",
            "first": "" if is_named else "server, ",
            "only": "" if is_named else "(server)",
            "to": "__MODULE__" if is_named else "server",
        }
        options = "[name: __MODULE__] ++ options" if is_named else "options"
        (project / "lib" / f"{name}.ex").write_text(
            f"defmodule Fleet.{name.title()} do\n  use GenServer\n\n"
            "  @spec start_link(keyword()) :: GenServer.on_start()\n"
            f"  def start_link(options \\\\ []), do: GenServer.start_link(__MODULE__, :ok, {options})\n\n"
            f"{Template(design.read_text()).substitute(words)}end\n"
        )


def memory_below(process: int) -> int:
    """Pages that processes share are counted once."""
    total = 0
    with suppress(OSError):
        for task in Path(f"/proc/{process}/task").iterdir():
            for child in map(int, (task / "children").read_text().split()):
                total += memory_below(child)
                with suppress(OSError, IndexError):
                    total += 1024 * int(Path(f"/proc/{child}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total


@contextmanager
def sampled_memory() -> Iterator[list[int]]:
    samples, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.2):
            samples.append(memory_below(os.getpid()))

    threading.Thread(target=sample, daemon=True).start()
    yield samples
    done.set()


def measure(project: Path, count: int, cases: int) -> bool:
    options = ["--sandbox", "local", "--jobs", "2", "--json"]
    with sampled_memory() as samples:
        _, running = run([ecg(), "run", "--cases", str(cases), *options], project, ECG_WORKED)
        _, promoting = run([ecg(), "promote", "--all", *options], project)
        said, testing = run(["mix", "test"], project)
    evidence = json.loads(run([ecg(), "list", "--all", "--json"], project)[0])
    alarms = sum(entry["kind"] == "bug" and entry["verdict"] == "confirmed" for entry in evidence)
    guarded = len(list((project / "test" / "guard").rglob("*_test.exs")))
    seconds = running + promoting + testing
    stages = [("ecg run", running), ("ecg promote", promoting), ("mix test", testing), ("all", seconds)]
    print_table([("stage", "seconds"), *((name, f"{took:.1f}") for name, took in stages)])
    print(next(line for line in reversed(said.splitlines()) if "failure" in line or "passed" in line))
    print(f"{guarded} of {count} servers have guards, {alarms} false alarms, peak {max(samples) / 10**6:.0f} MB")
    if count != SERVERS:
        print(f"the target is for {SERVERS} servers, and was not measured")
        return guarded == count and not alarms
    met = guarded == count and not alarms and seconds < MOST_SECONDS and max(samples) < MOST_BYTES
    print(f"target: under {MOST_SECONDS} s and 2 GB, {verdict(met)}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=SERVERS)
    parser.add_argument("--cases", type=int, default=100, help="for each target")
    parser.add_argument("--write", type=Path, metavar="DIR", help="only generate the project")
    asked = parser.parse_args()
    if asked.write:
        generate(asked.write, asked.servers)
        return 0
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        generate(Path(folder, "fleet"), asked.servers)
        return 0 if measure(Path(folder, "fleet"), asked.servers, asked.cases) else 1


if __name__ == "__main__":
    sys.exit(main())
