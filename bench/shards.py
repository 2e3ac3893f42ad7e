#!/usr/bin/env python3
"""Compares four merged shards with one run, on a real package: the evidence, the guards, the lock and the report.

Usage: shards.py [NAME==VERSION PACKAGE [CASES]]
"""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import ECG_WORKED, ecg, environment, fail, run, verdict

SHARDS = 4


def texts(project: Path, pattern: str) -> dict[str, str]:
    """But for the mark that a merged package has until it is replayed."""
    files = filter(Path.is_file, project.glob(pattern))
    return {str(it.relative_to(project)): it.read_text().replace('digest: "elsewhere ', 'digest: "') for it in files}


def main(requirement: str = "humanize==4.12.3", package: str = "humanize", cases: str = "50") -> None:
    (source,) = environment(requirement).glob(f"lib/*/site-packages/{package}")
    pytest, differing = environment("pytest==8.3.5"), 0
    with tempfile.TemporaryDirectory() as folder:
        single, merged, *shards = projects = [Path(folder) / f"copy-{number}" for number in range(SHARDS + 2)]
        for project in projects:
            shutil.copytree(source, project / package, ignore=shutil.ignore_patterns("tests", "__pycache__"))

        def do(project: Path, command: str) -> tuple[str, float]:
            return run([ecg(), "--env", pytest, "--sandbox", "local", *command.split()], project, (*ECG_WORKED, 2))

        def compare(what: str, one: dict[str, Any], other: dict[str, Any]) -> int:
            if not one:
                fail(f"the single run left no {what}")
            names = sorted(name for name in {*one, *other} if one.get(name) != other.get(name))
            print(f"{what}: {len(names)} of {len(one)} differ", *names[:10], sep="\n  ", flush=True)
            return len(names)

        print(f"one run: {do(single, f'run --cases {cases} --jobs 2')[1]:.1f} s", flush=True)
        for number, shard in enumerate(shards, 1):
            seconds = do(shard, f"run --cases {cases} --shard {number}/{SHARDS} --jobs {number}")[1]
            print(f"shard {number}: {seconds:.1f} s", flush=True)
        for order in (shards[::-1], shards):
            do(merged, "merge " + " ".join(f"../{it.name}" for it in order))
        differing += compare("files of evidence", *(texts(it, ".ecg/evidence/**/*") for it in (single, merged)))
        for project in (single, merged):
            do(project, "promote --all")
        differing += compare("files of guards", *(texts(it, "tests/guard/*") for it in (single, merged)))
        differing += compare("locks", *(texts(it, "ecg.lock") for it in (single, merged)))
        reports = [{**json.loads(do(it, "report --json")[0]), "seconds_to_guard": None} for it in (single, merged)]
        differing += compare("figures", *reports)
    print(f"the same as one run: {verdict(not differing)}")
    sys.exit(bool(differing))


if __name__ == "__main__":
    main(*sys.argv[1:])
