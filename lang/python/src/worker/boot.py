"""Given to `python -c`: builds the worker's package from the first frame, then serves."""

import importlib
import marshal
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


def read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(0)
    return data


class Embedded:
    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        return ModuleSpec(name, self, is_package=name == "_ecg") if name in SOURCES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        source = SOURCES[name]
        code = compile(source, f"<{name}>", "exec") if isinstance(source, str) else marshal.loads(source)
        exec(code, vars(module))  # noqa: S102
        if isinstance(source, str) and hasattr(channel := sys.modules.get("_ecg.channel"), "share"):
            channel.share(name, "worker", code)  # type: ignore[union-attr]


SOURCES, SETTINGS = marshal.loads(read(int.from_bytes(read(4), "little")))
# `-c` puts the working folder first, where a case's files could shadow a module.
sys.path[:] = [entry for entry in sys.path if entry]
sys.meta_path.insert(0, Embedded())
importlib.import_module("_ecg.serve").main(SETTINGS)
