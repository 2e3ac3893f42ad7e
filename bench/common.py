"""What the benchmarks share: the binary, the peers' environments, one core, and the table."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, Union

Command = Sequence[Union[str, Path]]

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "bench" / "fixtures"
CACHE = ROOT / "target" / "bench"
# ecg exits with 1 when it has confirmed a bug.
ECG_WORKED = (0, 1)


def fail(message: str) -> NoReturn:
    """Stops with a status that tells a broken benchmark from a missed target."""
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def ecg() -> Path:
    binary = Path(os.environ.get("ECG", ROOT / "target" / "release" / "ecg")).resolve()
    if not binary.is_file():
        fail(f"there is no ecg at {binary}\nhint: run `cargo build --release`, or set ECG")
    return binary


def on_one_core(command: Command) -> Command:
    if not shutil.which("taskset"):
        fail("there is no `taskset`\nhint: install util-linux")
    return ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *command]


def run(command: Command, folder: Path, statuses: Sequence[int] = (0,)) -> tuple[str, float]:
    """Returns what the command printed and the seconds that it took."""
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False, encoding="utf-8", errors="replace")
    seconds = time.perf_counter() - started
    if done.returncode not in statuses:
        fail(f"`{' '.join(map(str, command))}` exited with {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout, seconds


def environment(*requirements: str) -> Path:
    """A virtual environment with these packages, installed on first use. Those with no version are kept newest."""
    folder = CACHE / hashlib.sha256(repr((sys.version, requirements)).encode()).hexdigest()[:12]
    ready = folder / "ready"
    if not ready.exists():
        print(f"installing {', '.join(requirements)}", file=sys.stderr)
        run([sys.executable, "-m", "venv", "--clear", folder], ROOT)
    if not ready.exists() or any("==" not in requirement for requirement in requirements):
        run([python(folder), "-m", "pip", "install", "--quiet", "--upgrade", *requirements], ROOT)
        ready.touch()
    return folder


def python(environment: Path) -> Path:
    return environment / "bin" / "python"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        cells = [first.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(rest, widths[1:]))]
        print("  ".join(cells).rstrip())


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare_rates(title: str, peer: str, version: str, theirs: float, ours: float, least_ratio: float) -> int:
    """Prints both tools' cases a second beside the target, and returns the exit status."""
    met = ours >= least_ratio * theirs
    print_table(
        [
            (title, "measured", "target", ""),
            (f"{peer} {version}, cases a second", f"{theirs:,.0f}", "", ""),
            ("ecg, cases a second", f"{ours:,.0f}", "", ""),
            (f"ecg over {peer}", f"{ours / theirs:.1f}x", f"at least {least_ratio}x", verdict(met)),
        ]
    )
    return 0 if met else 1
