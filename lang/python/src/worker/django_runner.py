"""What `manage.py test` does before it runs any test."""

from __future__ import annotations

import importlib
from typing import Any

from . import application, channel, names


def start() -> None:
    """The databases are made once, and each fork of this process has them."""
    if not (application.settings["django"] or {}).get("settings"):
        return
    deadline, channel.progress[channel.DEADLINE] = channel.progress[channel.DEADLINE], 0
    importlib.import_module("django").setup()
    utils: Any = importlib.import_module("django.test.utils")
    runner = utils.get_runner(names.resolve("django.conf:settings"))(verbosity=0, interactive=False)
    runner.setup_test_environment()
    runner.setup_databases()
    # A fork must not share a connection to a server. One to a database in memory stays open.
    names.resolve("django.db:connections").close_all()
    channel.progress[channel.BEAT] += 1
    channel.progress[channel.DEADLINE] = deadline
