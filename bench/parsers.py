#!/usr/bin/env python3
"""How soon ecg, with no harness, has as many branches of a real parser as Atheris has with one."""

from __future__ import annotations

import argparse
import json
import math
import re
import statistics
import sys
import tempfile
from pathlib import Path

from common import ECG_WORKED, FIXTURES, ecg, environment, fail, on_one_core, print_table, python, run, verdict

PARSERS = {
    "tomli:loads": "tomli==2.0.2",
    "cssselect:parse": "cssselect==1.2.0",
    "dateutil.parser:parse": "python-dateutil==2.9.0.post0",
    "hjson:loads": "hjson==3.1.0",
    "sqlparse:parse": "sqlparse==0.5.3",
}
TOOLS = ("atheris==2.3.0", "coverage==7.6.1")
MOST_SECONDS = 15

Branches = set[tuple[str, int, int]]


def branches(env: Path, symbol: str, texts: list[str]) -> Branches:
    """The judge: the branches of the whole package that coverage.py sees when each text is the only argument."""
    package = re.split("[.:]", symbol)[0]
    with tempfile.TemporaryDirectory() as scratch:
        folder, coverage = Path(scratch), [str(python(env)), "-m", "coverage"]
        (folder / "texts.json").write_text(json.dumps(texts))
        run([*coverage, "run", "--branch", f"--source={package}", FIXTURES / "replay.py", symbol, "texts.json"], folder)
        files = json.loads(run([*coverage, "json", "--quiet", "-o", "-"], folder)[0])["files"]
    return {(path, start, end) for path, file in files.items() for start, end in file["executed_branches"]}


def atheris_texts(env: Path, symbol: str, seconds: int, seed: int) -> list[str]:
    harness = [python(env), FIXTURES / "atheris_harness.py"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "corpus").mkdir()
        run(on_one_core([*harness, symbol, "corpus", f"-max_total_time={seconds}", f"-seed={seed}"]), folder)
        return list(json.loads(run([*harness, "--texts", "corpus"], folder)[0]))


def unescape(ron: str) -> str:
    def letter(escape: re.Match[str]) -> str:
        if escape[1]:
            return chr(int(escape[1], 16))
        return {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}.get(escape[2], escape[2])

    return re.sub(r"\\(?:u\{(\w+)\}|(.))", letter, ron)


def ecg_texts(env: Path, symbol: str, budget: int, seed: int) -> tuple[list[str], float]:
    """The text that each call in a new corpus passes first, and the seconds that the whole command took."""
    options = ["--env", str(env), "--budget", f"{budget}s", "--jobs", "1", "--seed", str(seed)]
    with tempfile.TemporaryDirectory() as scratch:
        _, seconds = run(on_one_core([ecg(), "explore", symbol, *options]), Path(scratch), ECG_WORKED)
        corpus = "".join(file.read_text(encoding="utf-8") for file in Path(scratch, ".ecg", "corpus").glob("*.ron"))
    call = rf'Call\("[\w.]+:{symbol.partition(":")[2]}"\),arguments:\[\((?:name:[^,]+,)?value:Text\("((?:[^"\\]|\\.)*)"'
    texts = [unescape(text) for text in re.findall(call, corpus)]
    if not texts and "Text(" in corpus:
        fail(f"ecg's corpus holds text, but no call of {symbol} could be read from it")
    return texts, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(PARSERS), nargs="+", default=list(PARSERS))
    parser.add_argument("--atheris", type=int, default=30, metavar="SECONDS", help="how long Atheris runs")
    parser.add_argument("--budgets", type=int, nargs="+", default=[1, 2, 4, 8, 15, 30], metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    env = environment(*TOOLS, *PARSERS.values())

    rows, times = [("function", "Atheris", "ecg", "only Atheris", "budget", "ecg's time")], []
    for symbol in options.only:
        theirs = branches(env, symbol, atheris_texts(env, symbol, options.atheris, options.seed))
        for budget in options.budgets:
            texts, seconds = ecg_texts(env, symbol, budget, options.seed)
            ours = branches(env, symbol, texts)
            print(f"{symbol}: {len(ours)} branches to Atheris's {len(theirs)}, in {seconds:.1f} s", file=sys.stderr)
            if len(ours) >= len(theirs):
                break
        else:
            seconds = math.inf
        times.append(seconds)
        rows.append((symbol, str(len(theirs)), str(len(ours)), str(len(theirs - ours)), f"{budget} s", shown(seconds)))
    print_table(rows)
    median = statistics.median(times)
    print(f"\nmedian: {shown(median)}; target: at most {MOST_SECONDS} s; {verdict(median <= MOST_SECONDS)}")
    return 0 if median <= MOST_SECONDS else 1


def shown(seconds: float) -> str:
    return f"{seconds:.1f} s" if math.isfinite(seconds) else "not reached"


if __name__ == "__main__":
    sys.exit(main())
