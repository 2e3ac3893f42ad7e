#!/usr/bin/env python3
"""How long `ecg list` and the first page of `ecg serve` take with 10,000 packages."""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import ECG_WORKED, ROOT, ecg, fail, print_table, run, verdict

REPEATS = 7
MOST_FOR_LIST, MOST_FOR_PAGE = 0.2, 1.0


def fill(project: Path, packages: int) -> int:
    """Clones the evidence of a real run under new ids. Returns the bytes of the records."""
    run([ecg(), "--sandbox", "local", "run", "--cases", "1000"], project, ECG_WORKED)
    store = project / ".ecg" / "evidence"
    real = [(folder.name, (folder / "evidence.ron").read_text()) for folder in sorted(store.iterdir())]
    for nth in range(packages - len(real)):
        name, record = real[nth % len(real)]
        clone = f"{name.split('-')[0]}-{nth:08x}"
        shutil.copytree(store / name, store / clone)
        (store / clone / "evidence.ron").write_text(record.replace(name, clone))
    listed = len(json.loads(run([ecg(), "list", "--all", "--json"], project)[0]))
    if listed != packages:
        fail(f"{listed} of {packages} packages are listed")
    return sum(record.stat().st_size for record in store.glob("*/evidence.ron"))


def listing(project: Path, *flags: str) -> float:
    return run([ecg(), "list", *flags], project)[1]


def first_page(project: Path) -> float:
    """From the start of the server to the last byte of the page."""
    started = time.perf_counter()
    with subprocess.Popen([ecg(), "serve", "--port", "0"], cwd=project, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip() if server.stdout else ""
            if not address.startswith("http://"):
                fail("`ecg serve` printed no address")
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
                if b"bug-" not in page.read():
                    fail("the first page lists no bug")
            return time.perf_counter() - started
        finally:
            server.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", type=int, default=10_000)
    packages = parser.parse_args().packages
    rows, met = [["", "no index", "indexed", "target", ""]], True
    with tempfile.TemporaryDirectory() as name:
        project = Path(name) / "shop"
        shutil.copytree(ROOT / "examples" / "shop", project, ignore=shutil.ignore_patterns(".ecg"))
        print(f"{packages:,} packages, with {fill(project, packages) / 1e6:.0f} MB of records")
        measures: list[tuple[str, Callable[[], float], float]] = [
            (" ".join(["list", *flags]), partial(listing, project, *flags), MOST_FOR_LIST)
            for flags in ([], ["--all"], ["--json"], ["--all", "--json"])
        ]
        measures.append(("first page", partial(first_page, project), MOST_FOR_PAGE))
        for label, measure, most in measures:
            shutil.rmtree(project / ".ecg" / "cache")
            cold, warm = measure(), statistics.median(measure() for _ in range(REPEATS))
            rows.append([label, *(f"{seconds * 1000:,.0f} ms" for seconds in (cold, warm, most)), verdict(warm < most)])
            met &= warm < most
    print_table(rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
