#!/usr/bin/env python3
"""What `ecg guard check` costs on 500 guards, beside plain pytest, on one core."""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
from pathlib import Path

from common import ECG_WORKED, Command, ecg, environment, fail, on_one_core, print_table, python, run, verdict

GUARDS, MODULES, FUNCTIONS, REPEATS = 500, 12, 10, 3
MOST_OVER_PYTEST, MOST_AFTER_A_CHANGE = 2.0, 10.0

FUNCTION = """
def price_{n}(cents: int, count: int) -> int:
    if count < 1:
        raise ValueError("order at least one")
    total = cents * count
    if count >= {n} + BULK:
        return total - total // 10
    return total + {n}
"""


def write(folder: Path) -> None:
    (folder / "shop").mkdir()
    (folder / "shop" / "__init__.py").touch()
    for module in range(MODULES):
        functions = [FUNCTION.format(n=module * FUNCTIONS + n + 1) for n in range(FUNCTIONS)]
        (folder / "shop" / f"part{module}.py").write_text("BULK = 3\n\n" + "\n".join(functions))


def seconds(command: Command, folder: Path) -> float:
    return statistics.median(run(on_one_core(command), folder)[1] for _ in range(REPEATS))


def main() -> int:
    env = environment("pytest")
    tool: Command = [ecg(), "--env", env, "--sandbox", "local"]
    check: Command = [*tool, "guard", "check", "--json"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder)
        run([*tool, "run", "--cases", "150"], folder, ECG_WORKED)
        run([*tool, "promote", "--all"], folder)
        guards = len(json.loads(run(check, folder)[0])["results"])
        if guards < GUARDS:
            fail(f"only {guards} guards were promoted")
        plain = seconds([python(env), "-m", "pytest", "-q"], folder)
        unchanged = seconds(check, folder)
        # Every function of the module changes, and every mutant of it stays.
        module = folder / "shop" / "part0.py"
        module.write_text(module.read_text().replace("-> int:\n", '-> int:\n    """In cents."""\n'))
        changed = seconds(check, folder)
        mutants = json.loads(run(check, folder)[0])["mutants_run"]
    met = [unchanged - plain < MOST_OVER_PYTEST, changed < MOST_AFTER_A_CHANGE]
    print_table(
        [
            [f"{guards} guards", "seconds", "target", ""],
            ["plain pytest", f"{plain:.2f}", "", ""],
            ["nothing changed", f"{unchanged:.2f}", f"{plain + MOST_OVER_PYTEST:.2f}", verdict(met[0])],
            [f"one module changed, {mutants} mutants", f"{changed:.2f}", f"{MOST_AFTER_A_CHANGE:.2f}", verdict(met[1])],
        ]
    )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
