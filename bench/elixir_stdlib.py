#!/usr/bin/env python3
"""What ecg reaches, and what blocks it, in modules and servers of Elixir's own library, copied under another name."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from common import CACHE, ECG_WORKED, ecg, fail, on_one_core, print_table, run

PREFIX = "Copy"
MODULES = {
    "Base": "elixir/lib/base.ex",
    "Calendar.ISO": "elixir/lib/calendar/iso.ex",
    "Keyword": "elixir/lib/keyword.ex",
    "OptionParser": "elixir/lib/option_parser.ex",
    "Path": "elixir/lib/path.ex",
    "Range": "elixir/lib/range.ex",
    "URI": "elixir/lib/uri.ex",
    "Version": "elixir/lib/version.ex",
    "StringIO": "elixir/lib/string_io.ex",
    "ExUnit.CaptureServer": "ex_unit/lib/ex_unit/capture_server.ex",
    "ExUnit.RunnerStats": "ex_unit/lib/ex_unit/runner_stats.ex",
    "ExUnit.Server": "ex_unit/lib/ex_unit/server.ex",
}
MIX = """defmodule Copy.MixProject do
  use Mix.Project

  def project, do: [app: :copy, version: "0.1.0"]
  def application, do: [extra_applications: [:logger, :ex_unit]]
end
"""


def renamed(module: str, text: str) -> str:
    """The copy calls itself, and the originals of the other modules."""
    text = re.sub(rf"(?<![\w.]){re.escape(module)}\b", f"{PREFIX}.{module}", text)
    # `..` makes the original's struct, so the copy must work on that one.
    return re.sub(rf"%({PREFIX}\.Range|__MODULE__)\{{", "%Range{", text) if module == "Range" else text


def copied(source: Path) -> Path:
    project = CACHE / "elixir_stdlib"
    shutil.rmtree(project, ignore_errors=True)
    (project / "lib").mkdir(parents=True)
    (project / "mix.exs").write_text(MIX)
    for module, path in MODULES.items():
        if not (source / path).is_file():
            fail(f"there is no {source / path}\nhint: name the `lib` folder of the installed Elixir's source")
        (project / "lib" / Path(path).name).write_text(renamed(module, (source / path).read_text("utf-8")), "utf-8")
    return project


def share(tally: dict[str, int] | None) -> str:
    return f"{tally['hit']}/{tally['total']}" if tally else "not measured"


def measure(project: Path, module: str, budget: int) -> Any:
    options = ["--budget", f"{budget}s", "--sandbox", "local", "--jobs", "1", "--json"]
    return json.loads(run(on_one_core([ecg(), "run", f"{PREFIX}.{module}", *options]), project, (*ECG_WORKED, 2, 3))[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "source", type=Path, help="the `lib` folder of Elixir's source, as from `apt-get source elixir`"
    )
    parser.add_argument("modules", nargs="*", default=list(MODULES))
    parser.add_argument("--budget", type=int, default=20, help="seconds for each module")
    options = parser.parse_args()
    project = copied(options.source)
    rows = [("module", "targets", "branches", "mutants killed")]
    branches: Counter[str] = Counter()
    obstacles: Counter[str] = Counter()
    for module in options.modules:
        report = measure(project, module, options.budget)
        blocked = [it for it in report["targets"] if it["status"] == "blocked"]
        obstacles.update(f"{module}: {it['reason']}" for it in blocked)
        own: dict[str, Any] = next((it for it in report["modules"] if it["module"] == f"{PREFIX}.{module}"), {})
        branches.update(own.get("branches") or {})
        explored = f"{len(report['targets']) - len(blocked)}/{len(report['targets'])}"
        rows.append((module, explored, share(own.get("branches")), share(own.get("mutants"))))
    print_table([*rows, ("all", "", share(dict(branches)), "")])
    for obstacle, count in obstacles.most_common():
        print(f"blocked {count}: {obstacle}")
    for it in json.loads(run([ecg(), "list", "--json"], project)[0]):
        if (it["kind"], it["verdict"]) == ("bug", "confirmed"):
            print(f"confirmed {it['id']} {it['target']} {it['summary']}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
