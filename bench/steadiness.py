"""Do guards from ten real modules stay green in plain pytest, whatever the order, seed, zone, locale, date and folder?

Usage: steadiness.py [promote | FIRST LAST]. With no argument it promotes, then makes all 200 runs.
"""

from __future__ import annotations

import os
import random
import shutil
import subprocess
import sys

from common import CACHE, ECG_WORKED, ecg, environment, fail, python, run, verdict

RUNS = 200
# Chosen for their use of sets, dates, zones and randomness.
MODULES = {
    "inflection==0.5.1": "inflection",
    "humanize==4.9.0": "humanize.time",
    "isoweek==1.3.3": "isoweek",
    "iso8601==2.1.0": "iso8601.iso8601",
    "ordered-set==4.1.0": "ordered_set",
    "semantic-version==2.10.0": "semantic_version.base",
    "dictdiffer==0.9.0": "dictdiffer",
    "timeago==1.0.16": "timeago",
    "boltons==24.0.0": "boltons.timeutils",
    "shortuuid==1.0.13": "shortuuid.main",
}
ZONES = ("UTC0", "PST8PDT,M3.2.0,M11.1.0", "JST-9", "NPT-5:45", "LINT-14", "SST11", "GMT0BST,M3.5.0/1,M10.5.0")
LOCALES = ("C", "C.UTF-8", "en_US.UTF-8", "de_DE.UTF-8", "tr_TR.UTF-8", "ja_JP.UTF-8")
HOME = CACHE / "steadiness"
# A plugin, so that the date is set before any guard is imported.
PLUGIN = """
import os, random, time_machine

time_machine.travel(float(os.environ["NOW"])).start()

def pytest_collection_modifyitems(items):
    random.Random(os.environ["PYTHONHASHSEED"]).shuffle(items)
"""
PACKAGES = (*MODULES, "pytest==8.3.5", "time-machine==2.16.0")


def promote() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    project = HOME / "project"
    (HOME / "locales").mkdir(parents=True)
    project.mkdir()
    (HOME / "vary.py").write_text(PLUGIN)
    # Compiled here, since few machines have them installed.
    for name in LOCALES[2:]:
        run(["localedef", "-i", name.partition(".")[0], "-f", "UTF-8", HOME / "locales" / name], HOME)
    command = [str(ecg()), "--env", str(environment(*PACKAGES))]
    for module in MODULES.values():
        run([*command, "run", module, "--budget", "3s"], project, ECG_WORKED)
    print(run([*command, "promote", "--all"], project)[0])
    if len(list(project.glob("tests/guard/test_*.py"))) < len(MODULES):
        fail("a module got no guards")


def is_green(number: int) -> bool:
    chance = random.Random(number)
    (project,) = HOME.glob("project*")
    project = project.rename(HOME / f"project {number}")
    variables = {
        "PYTHONHASHSEED": str(1000 + number),
        "TZ": chance.choice(ZONES),
        "LC_ALL": chance.choice(LOCALES),
        "NOW": str(chance.randrange(1_767_225_600, 2_524_608_000)),  # 2026 to 2049
    }
    done = subprocess.run(
        [python(environment(*PACKAGES)), "-m", "pytest", "-q", "--assert=plain", "-p", "vary", project / "tests"],
        cwd=chance.choice([project, project / "tests", HOME]),
        env={"PATH": os.defpath, "PYTHONPATH": str(HOME), "LOCPATH": str(HOME / "locales"), **variables},
        capture_output=True,
        check=False,
        text=True,
    )
    if done.returncode:
        print(f"run {number} with {variables}:\n{done.stdout[-1500:]}{done.stderr[-500:]}")
    elif number == 0:
        print(done.stdout.splitlines()[-1])
    return done.returncode == 0


def main(arguments: list[str]) -> int:
    if len(arguments) != 2:
        promote()
    if arguments == ["promote"]:
        return 0
    numbers = range(int(arguments[0]), int(arguments[1]) + 1) if len(arguments) == 2 else range(RUNS)
    green = sum(map(is_green, numbers))
    print(f"{green} of {len(numbers)} runs were green: {verdict(green == len(numbers))}")
    return int(green < len(numbers))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
