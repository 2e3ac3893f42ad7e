#!/usr/bin/env python3
"""Times a warm snippet through `ecg mcp`, from request to answer, and checks that the next one sees an edit."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import ecg, fail, print_table, verdict

TARGET_MS = 50
MIX = 'defmodule M do\n  use Mix.Project\n  def project, do: [app: :rates, version: "1.0.0"]\nend\n'
# The manifest, the source file with a place for a factor, and a snippet.
LANGUAGES = {
    "python": (("pyproject.toml", ""), ("rates.py", "def scale(n):\n    return n * FACTOR\n"), "scale({})"),
    "javascript": (("package.json", "{}"), ("rates.js", "exports.scale = (n) => n * FACTOR;\n"), "scale({})"),
    "elixir": (
        ("mix.exs", MIX),
        ("lib/rates.ex", "defmodule Rates do\n  def scale(n), do: n * FACTOR\nend\n"),
        "Rates.scale({})",
    ),
}


def ask(server: subprocess.Popen[str], method: str, parameters: object) -> Any:
    assert server.stdin and server.stdout
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}), file=server.stdin, flush=True
    )
    return json.loads(server.stdout.readline() or fail("the server ended"))["result"]


def measure(language: str, project: Path, sandbox: str, calls: int, files: int) -> tuple[float, list[float], float]:
    """Milliseconds for the first call, each warm one, and the one after an edit."""
    (manifest, settings), (path, source), code = LANGUAGES[language]
    for folder in ("lib", "data"):
        (project / folder).mkdir()
    for number in range(files):
        (project / "data" / f"{number}.txt").touch()
    (project / manifest).write_text(settings)
    (project / path).write_text(source.replace("FACTOR", "2"))
    command = [str(ecg()), "mcp", "-C", str(project), "--sandbox", sandbox]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        client = {"name": "bench", "version": "1"}
        ask(server, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)

        def timed(number: int, factor: int) -> float:
            call = {"name": "run_snippet", "arguments": {"code": code.format(number), "target": path}}
            started = time.perf_counter()
            answer = ask(server, "tools/call", call)["structuredContent"]
            if answer.get("value") != str(number * factor):
                fail(f"{language} answered {answer}, not {number * factor}")
            return (time.perf_counter() - started) * 1000

        first, warm = timed(1, 2), [timed(number, 2) for number in range(calls)]
        (project / path).write_text(source.replace("FACTOR", "3"))
        return first, warm, timed(1, 3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", choices=LANGUAGES, action="append")
    parser.add_argument("--sandbox", choices=("local", "docker"), default="local")
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--files", type=int, default=1000, help="other files in the project, each checked for edits")
    options = parser.parse_args()
    rows = [["ms", "first", "warm median", "warm 95%", "after an edit", f"under {TARGET_MS}"]]
    all_met = True
    for language in options.language or LANGUAGES:
        with tempfile.TemporaryDirectory() as folder:
            first, warm, edited = measure(language, Path(folder), options.sandbox, options.calls, options.files)
        high = statistics.quantiles(warm, n=20)[-1]
        all_met &= high < TARGET_MS
        figures = (first, statistics.median(warm), high, edited)
        rows.append([language, *(f"{figure:.1f}" for figure in figures), verdict(high < TARGET_MS)])
    print_table(rows)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
