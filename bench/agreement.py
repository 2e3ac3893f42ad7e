#!/usr/bin/env python3
"""Whether `ecg vet` gives a mutant the verdict that writing it to disk and running the whole suite gives."""

from __future__ import annotations

import argparse
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import environment, fail, print_table, python, run, verdict
from packages import NAMES, PACKAGES, unpack, vet

PATIENCE, MEMORY = 5, 2 << 30


def is_red(project: Path, env: Path) -> bool:
    command = [
        str(python(env)),
        "-B",
        "-m",
        "pytest",
        "-x",
        "-q",
        "--tb=no",
        "--assert=plain",
        "-p",
        "no:cacheprovider",
    ]
    try:
        done = subprocess.run(
            command,
            cwd=project,
            capture_output=True,
            check=False,
            timeout=PATIENCE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
        )
    except subprocess.TimeoutExpired:
        return True
    return done.returncode != 0


def is_killed_on_disk(mutant: Any, project: Path, env: Path) -> bool:
    file, patch = project / mutant["path"], project.parent / "mutant.diff"
    original = file.read_bytes()
    patch.write_bytes(mutant["patch"].encode())
    run(["git", "apply", patch], project)
    try:
        return is_red(project, env)
    finally:
        file.write_bytes(original)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", action="append", choices=NAMES, help="only this one; may be repeated")
    parser.add_argument("--sample", type=int, default=200, help="how many mutants, shared evenly by the packages")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    env, chance = environment("pytest"), random.Random(options.seed)
    chosen = [package for package in PACKAGES if package.name in (options.package or NAMES)]
    rows, met = [["package", "mutants", "sampled", "killed", "agree", "target"]], True
    for at, package in enumerate(chosen):
        with tempfile.TemporaryDirectory() as folder:
            project = unpack(package, env, Path(folder))
            if is_red(project, env):
                fail(f"the tests of {package.name} fail without a mutant")
            mutants = vet(project, env)["list"]
            sample = chance.sample(mutants, min(len(mutants), len(range(at, options.sample, len(chosen)))))
            wrong = [it for it in sample if is_killed_on_disk(it, project, env) != (it["status"] == "killed")]
        for mutant in wrong:
            print(f"ecg says {mutant['status']}, but not so on disk:\n{mutant['patch']}", file=sys.stderr)
        counts = len(mutants), len(sample), sum(it["status"] == "killed" for it in sample), len(sample) - len(wrong)
        rows.append([package.name, *map(str, counts), verdict(not wrong)])
        met &= not wrong
    print_table(rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
