#!/usr/bin/env python3
"""Faults found in running services, and requests a second, beside Schemathesis in the same time.

It prints each tool's findings for a reader to judge. Schemathesis meets the services outside any sandbox, on loopback.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import Request, urlopen
from xml.etree import ElementTree

from common import ECG_WORKED, FIXTURES, ROOT, ecg, environment, fail, print_table, run, verdict
from throughput import fresh_copy

LEAST_RATIO = 2
# The counterparts of ecg's oracles. Its other checks are about HTTP's finer points.
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CHECKS += ",use_after_free,ensure_resource_availability,ignored_auth"


class Subject(NamedTuple):
    folder: Path
    packages: tuple[str, ...]
    # For a shell, with $PORT and $OTHER free.
    start: str
    schema: str
    prefix: str = ""


SHOP = """pg_virtualenv sh -c 'psql -qf seed.sql; export DATABASE_URL= PAYMENTS_URL=http://127.0.0.1:$OTHER
    python3 payments.py $OTHER & python3 shop.py $PORT'"""
SUBJECTS = {
    "shop": Subject(ROOT / "examples" / "web-shop", ("psycopg[binary]==3.2.10",), SHOP, "shop.yaml"),
    "kinto": Subject(
        FIXTURES / "kinto",
        ("kinto==26.5.0", "setuptools==79.0.1"),
        "python3 -m pyramid.scripts.pserve kinto.ini http_port=$PORT",
        "/v1/__api__",
        "/v1",
    ),
    "httpbin": Subject(
        FIXTURES / "httpbin",
        ("httpbin[mainapp]==0.10.4",),
        "python3 -m flask --app httpbin:app run --port $PORT",
        "/spec.json",
    ),
    "notes": Subject(FIXTURES / "notes", ("pytest==8.4.2",), "node server.js $PORT", "openapi.yaml"),
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def started(subject: Subject, project: Path) -> Iterator[str]:
    port, path = free_port(), f"{environment(*subject.packages) / 'bin'}:{os.environ['PATH']}"
    variables = {**os.environ, "PORT": str(port), "OTHER": str(free_port()), "PATH": path}
    quiet = subprocess.DEVNULL
    shell = subprocess.Popen(
        subject.start, shell=True, cwd=project, env=variables, stdout=quiet, stderr=quiet, start_new_session=True
    )
    try:
        while shell.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        else:
            fail(f"`{subject.start}` ended before it was ready")
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(shell.pid, signal.SIGTERM)
        shell.wait()


def credentials(name: str, url: str) -> list[str]:
    if name == "shop":
        login = json.dumps({"name": "first", "password": "example-1"}).encode()
        return ["--header", f"Authorization: Bearer {json.load(urlopen(Request(url + '/login', login)))['token']}"]
    return ["--auth", "first:1"] if name == "kinto" else []


def schemathesis(name: str, seconds: int) -> tuple[set[str], float]:
    """Its findings, and its requests a second where the service counts them."""
    subject, peer = SUBJECTS[name], environment("schemathesis")
    with fresh_copy(subject.folder) as project, started(subject, project) as url:
        schema = url + subject.schema if subject.schema.startswith("/") else subject.schema
        options = ["--max-time", str(seconds), "--checks", CHECKS, "--continue-on-failure", "--max-redirects", "0"]
        options += ["--request-timeout", "2", "--report-junit-path", "report.xml", *credentials(name, url)]
        _, took = run([peer / "bin" / "st", "run", schema, "--url", url + subject.prefix, *options], project, (0, 1))
        found = {
            f"{case.get('name')}: {title}"
            for case in ElementTree.parse(project / "report.xml").iter("testcase")
            for failure in case.iter("failure")
            for title in re.findall(r"^- (.+)", failure.text or failure.get("message", ""), re.MULTILINE)
        }
        return found, json.load(urlopen(url + "/count")) / took if name == "notes" else 0


def ours(name: str, seconds: int, keep: Path | None) -> tuple[set[str], float]:
    subject = SUBJECTS[name]
    with fresh_copy(subject.folder) as project:
        options = ["--sandbox", "local", "--budget", f"{seconds}s", "--env", str(environment(*subject.packages))]
        output, took = run([ecg(), "run", "--json", *options], project, ECG_WORKED)
        report: dict[str, Any] = json.loads(output)
        if keep:
            shutil.copytree(project, keep / name, dirs_exist_ok=True)
    found = {f"{bug['target']}: {bug['verdict']}, {bug['summary']}" for bug in report["bugs"]}
    return found, report["cases"] / took


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SUBJECTS), help=", ".join(SUBJECTS))
    parser.add_argument("--seconds", type=int, default=30, help="for each tool on each service")
    parser.add_argument("--keep", type=Path, help="a folder for ecg's evidence")
    options, met = parser.parse_args(), True
    for name in options.names:
        (theirs, their_rate), (own, rate) = (
            schemathesis(name, options.seconds),
            ours(name, options.seconds, options.keep),
        )
        for tool, found in [("Schemathesis", theirs), ("ecg", own)]:
            print(f"{name}, {tool}: {len(found)} findings", *sorted(found), sep="\n  ")
        if their_rate:
            met = rate >= LEAST_RATIO * their_rate
            ratio = ("ecg over Schemathesis", f"{rate / their_rate:.1f}x", f"at least {LEAST_RATIO}x: {verdict(met)}")
            print_table(
                [("Schemathesis, requests a second", f"{their_rate:,.0f}", ""), ("ecg", f"{rate:,.0f}", ""), ratio]
            )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
