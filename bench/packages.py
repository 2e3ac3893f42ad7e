"""Real packages with their own tests, from their source distributions, and `ecg vet` on them."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from common import CACHE, ECG_WORKED, ROOT, ecg, fail, on_one_core, python, run


class Package(NamedTuple):
    name: str
    version: str
    source: str
    tests: str


PACKAGES = (
    Package("inflection", "0.5.1", "inflection/__init__.py", "test_inflection.py"),
    Package("parse", "1.20.2", "parse.py", "tests"),
    Package("schema", "0.7.7", "schema.py", "test_schema.py"),
)
NAMES = [package.name for package in PACKAGES]
# The fates of mutants that no test was run on.
NOT_RUN = ("not-reached", "not-measured")


def unpack(package: Package, env: Path, into: Path) -> Path:
    name = f"{package.name}-{package.version}"
    archive = CACHE / "sdists" / f"{name}.tar.gz"
    if not archive.exists():
        wanted = ["--no-deps", "--no-binary", package.name, f"{package.name}=={package.version}"]
        run([python(env), "-m", "pip", "download", "--quiet", "--dest", archive.parent, *wanted], ROOT)
    shutil.unpack_archive(archive, into)
    return into / name


def vet(project: Path, env: Path) -> Any:
    """The mutants of `ecg vet`, on one core."""
    report = json.loads(run(on_one_core([ecg(), "vet", "--json", "--jobs", "1", "--env", env]), project, ECG_WORKED)[0])
    if report["unfinished"] or not report["mutants"]["list"]:
        fail(f"ecg did not finish with {project.name}: {report['unfinished'] or 'there are no mutants'}")
    return report["mutants"]
