#!/usr/bin/env python3
"""What a model adds to ecg's own search on five real modules, and what it costs."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

from common import ECG_WORKED, ecg, environment, fail, print_table, run

MODULES = {
    "inflection==0.5.1": "inflection",
    "humanize==4.9.0": "humanize.filesize",
    "iso8601==2.1.0": "iso8601.iso8601",
    "python-mimeparse==2.0.0": "mimeparse",
    "titlecase==2.4.1": "titlecase",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="an OpenAI-compatible endpoint")
    parser.add_argument("--name", help="the model, where the endpoint has several")
    parser.add_argument("--tokens", default="20000", help="the cap for each module")
    parser.add_argument("--cases", default="2000", help="search cases for each target")
    parser.add_argument("--answer-tokens", type=int, default=400, help="the longest answer")
    parser.add_argument("--seconds", type=int, default=300, help="how long to wait for an answer")
    options = parser.parse_args()
    command = [str(ecg()), "run", "--json", "--jobs", "1", "--env", str(environment(*MODULES))]
    command += ["--cases", options.cases, "--model", options.url, "--model-tokens", options.tokens]
    command += ["--model-name", options.name] if options.name else []
    rows = [["module", "branches", "kills", "tokens", "seconds", "answers", "kept", "+branches", "+kills", "+bugs"]]
    limits = f"answer_tokens: {options.answer_tokens}, seconds: {options.seconds}"
    unanswered = []
    for module in MODULES.values():
        with tempfile.TemporaryDirectory() as project:
            Path(project, "ecg.ron").write_text(f"(model: (url: {json.dumps(options.url)}, {limits}))")
            report = json.loads(run([*command, module], Path(project), ECG_WORKED)[0])
        model, answers = report["model"], report["model"]["suggestions"]
        if not answers:
            unanswered.append(f"{module}: {model['faults'] or 'the cap leaves no room'}")
        for it in answers:
            print(f"{it['target']}, {it['form']}: {it['turned_away'] or it['added']}", file=sys.stderr)
        tallies = [[it[what] for it in report["modules"] if it[what]] for what in ("branches", "mutants")]
        searched = [f"{sum(it['hit'] for it in each)}/{sum(it['total'] for it in each)}" for each in tallies]
        counts = [model["tokens"], round(model["seconds"]), len(answers), sum(not it["turned_away"] for it in answers)]
        counts += [model["added"][what] for what in ("branches", "kills", "bugs")]
        rows.append([module, *searched, *map(str, counts)])
    print_table(rows)
    if unanswered:
        fail(f"the model gave no answer on {'; '.join(unanswered)}")


if __name__ == "__main__":
    main()
