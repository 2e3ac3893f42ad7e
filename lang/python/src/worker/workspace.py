"""A copy of one package keeps its place among the others of its workspace."""

import os

from . import effects


def place(holder: str, package: str, name: str) -> str:
    """Where the copy of `package` goes in `holder`, with links to all that lies around it."""
    if package == effects.workspace:
        return f"{holder}/{name}"
    real, copy = effects.workspace, f"{holder}/workspace"
    for step in os.path.relpath(package, real).split("/"):
        os.makedirs(copy)
        for entry in set(os.listdir(real)) - {step}:
            os.symlink(f"{real}/{entry}", f"{copy}/{entry}")
        real, copy = f"{real}/{step}", f"{copy}/{step}"
    return copy
