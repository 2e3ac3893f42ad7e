"""Records what a case tries to do to the world. The sandbox enforces; this only tells, and fails early."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, NoReturn

from . import channel, names

# In the serde form of `Effect`. The passes empty it after each case.
seen: list[Any] = []
importing = False
scratch = work = ""
private_paths: tuple[str, ...] = ()
_visible: tuple[str, ...] = ()
_hidden: tuple[str, ...] = ()
_programs: set[str] = set()
workspace = _snapshot = _temporary = ""
# Whether the project asked for the working or home folder on import.
_is_anchored = False
# The names that `tempfile` gave.
_made: set[str] = set()
_watching = False

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom", "/dev/random")
_ZONES = ("/usr/share/zoneinfo", "/usr/lib/zoneinfo", "/usr/share/lib/zoneinfo", "/etc/zoneinfo")


def configure(settings: dict[str, Any]) -> None:
    global scratch, work, workspace, private_paths, _visible, _hidden, _snapshot, _temporary
    scratch, _snapshot, workspace = os.getcwd(), settings["snapshot"], settings["workspace"]
    # Named after the conditions, so that a result which holds one of these paths is seen to vary.
    work, _temporary = (f"{scratch}/{name}{settings['conditions']['folder']}" for name in ("work", "temporary"))
    runtime = {sys.prefix, sys.base_prefix} - {"/usr", "/usr/local"}
    _visible = tuple(f"{path}/" for path in (workspace, *settings["readable"], *runtime, *sys.path, *_ZONES))
    _hidden = tuple(os.path.normpath(f"{_snapshot}/{path}") + "/" for path in settings["hidden"])
    private_paths = (scratch + "/", workspace, *runtime)
    _programs.update(os.path.basename(program) for program in settings["programs"])


def note(effect: object) -> None:
    if _watching and effect not in seen and len(seen) < 32 and not _in_dependency_import():
        seen.append(effect)


@contextmanager
def unwatched() -> Iterator[None]:
    global _watching
    before, _watching = _watching, False
    try:
        yield
    finally:
        _watching = before


def _in_dependency_import() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and not names.is_own(frame.f_code.co_filename):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def _refuse(effect: object) -> None:
    if not _in_dependency_import():
        note(effect)
        raise PermissionError(1, "not allowed in the sandbox")


def _touch(path: Any, writes: bool) -> None:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return
    given = os.fsdecode(path).encode(errors="replace").decode()
    full = os.path.normpath(os.path.join(work, given)) + "/"
    if full[:-1] in _DEVICES:
        return
    if full.startswith(_temporary + "/"):
        # Outside the sandbox, only what `tempfile` names is sure to be nobody else's.
        name = full[len(_temporary) + 1 :].partition("/")[0]
        if name and name not in _made and not importing and "_get_default_tempdir" not in _callers():
            _shared(f"$TMPDIR/{name}", writes)
    elif full.startswith(work + "/") and os.path.isabs(given) and not importing and _was_kept():
        _shared(f"{given.replace(work, '.')}, a path that it took on import", writes)
    elif full.startswith(work + "/"):
        # A guard can move a case to a temporary folder, but not an import.
        if importing and writes:
            note({"Write": given})
        elif importing and f"{_snapshot}{full[len(work) :]}".startswith(_hidden):
            note({"Hidden": given})
        else:
            note("Scratch")
    elif writes:
        _refuse({"Write": given.replace(_snapshot, ".")})
    elif full.startswith(_hidden) or not full.startswith(_visible):
        # Resolving a path looks at each folder above it.
        resolving = any(name in ("realpath", "_joinrealpath") for name in _callers())
        if not (resolving and any(path.startswith(full.replace("//", "/")) for path in (work, *_visible))):
            note({"Hidden": given.replace(_snapshot, ".")})


def _shared(place: str, writes: bool) -> None:
    """Here it lies in the scratch folder, but a guard would meet the user's own file."""
    note({"Write" if writes else "Hidden": place})
    note("Scratch")


def _was_kept() -> bool:
    """Whether a path in the working or home folder may be from before the case, where a guard cannot move it."""
    return _is_anchored or "Scratch" not in seen and {"Variable": ["HOME", work]} not in seen


def _asks_for_a_folder() -> None:
    global _is_anchored
    _is_anchored = _is_anchored or importing and not _in_dependency_import()


def _working_folder() -> None:
    _asks_for_a_folder() if importing else note("Scratch")


def _callers() -> list[str]:
    return [sys._getframe(depth).f_code.co_name for depth in range(2, 6)]


def _program(program: Any, *_: Any) -> None:
    name = os.path.basename(os.fsdecode(program)) if isinstance(program, (str, bytes, os.PathLike)) else "a process"
    shown = ascii(name)[1:-1][:80]
    note({"AllowedProgram": shown}) if name in _programs else _refuse({"Program": shown})


def _network(address: Any) -> None:
    _refuse({"Network": ascii(address)[:80]})


def _process(change: str) -> Callable[..., None]:
    return lambda *_: _refuse({"Process": change})


def _import(*_: Any) -> None:
    # A first import can be slow, and is not the case's fault.
    channel.progress[channel.BEAT] += 1


def _writes(count: int) -> Callable[..., object]:
    def record(*arguments: Any) -> None:
        for path in arguments[:count]:
            _touch(path, True)

    return record


def _in_a_case(effect: object) -> Callable[..., None]:
    return lambda *_: None if importing else note(effect)


_EVENTS: dict[str, Callable[..., object]] = {
    "import": _import,
    "open": lambda path, mode, flags: note("Stdin") if path == 0 else _touch(path, bool(flags & _WRITING)),
    "os.listdir": lambda path: _touch(path or ".", False),
    "os.scandir": lambda path: _touch(path or ".", False),
    "sqlite3.connect": lambda path: None if path in (":memory:", "") else _touch(path, True),
    "os.fork": lambda: _program(None),
    "os.forkpty": lambda: _program(None),
    "os.system": lambda command: _program("sh"),
    "os.kill": _process("sends a signal"),
    "os.killpg": _process("sends a signal"),
    "signal.pthread_kill": _process("sends a signal"),
    "os.chdir": _process("changes its folder"),
    "resource.setrlimit": _process("changes its limits"),
    "builtins.breakpoint": lambda *_: _refuse("Stdin"),
    "syslog.syslog": lambda *_: _refuse({"Write": "the system log"}),
    **dict.fromkeys(("os.putenv", "os.unsetenv"), _in_a_case({"Process": "changes the environment"})),
    **dict.fromkeys(("subprocess.Popen", "os.exec", "os.posix_spawn", "webbrowser.open"), _program),
    **{f"socket.{name}": lambda _, address: _network(address) for name in ("connect", "bind", "sendto")},
    **{f"socket.get{name}": lambda host, *_: _network(host) for name in ("addrinfo", "hostbyname", "hostbyaddr")},
    **{f"os.{name}": _writes(1) for name in ("remove", "rmdir", "mkdir", "chmod", "chown", "utime", "truncate")},
    **{f"os.{name}": _writes(2) for name in ("rename", "link", "symlink")},
    "shutil.rmtree": _writes(1),
    **{f"tempfile.mk{kind}temp": lambda path: _made.add(os.path.basename(os.fsdecode(path))) for kind in "sd"},
    # Some enforcers refuse the socket itself, before there is an address. Family 1 is a local pair.
    "socket.__new__": lambda _, family, *__: None if family == 1 else note({"Network": "a socket"}),
    # What native code does cannot be seen from here.
    **dict.fromkeys(("ctypes.dlopen", "ctypes.dlsym"), lambda *_: note({"Program": "native code, through ctypes"})),
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _watching:
        _EVENTS[event](*arguments)


class _Stdin(io.TextIOBase):
    def read(self, *_: Any) -> NoReturn:
        note("Stdin")
        raise OSError("standard input is closed in the sandbox")

    readline = read

    @property
    def buffer(self) -> _Stdin:
        return self


def before(owner: Any, name: str, record: Callable[..., object]) -> None:
    """Has `record` see the arguments of a function that raises no audit event."""
    original = getattr(owner, name)

    def watched(*arguments: Any, **named: Any) -> Any:
        if _watching:
            record(*arguments)
        return original(*arguments, **named)

    # By these a function is pickled.
    watched.__name__, watched.__qualname__ = name, name
    watched.__module__ = getattr(owner, "__module__", owner.__name__)
    setattr(owner, name, watched)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in supported:
            supported.add(watched)


def _variable(environment: Any, name: object) -> None:
    if isinstance(name, str) and name.isprintable():
        value = environment._data.get(os.fsencode(name))
        if name == "HOME":
            _asks_for_a_folder()
        note({"Variable": [name, value and os.fsdecode(value)]})


def install() -> None:
    global _watching
    import _posixsubprocess
    import signal
    import warnings

    os.environ.update(HOME=work, TMPDIR=_temporary)
    wipe()
    for name in ("stat", "lstat", "access", "readlink"):
        before(os, name, lambda path=None, *_: _touch(path, False))
    for name in ("mkfifo", "mknod"):
        before(os, name, _writes(1))
    for name in ("signal", "alarm", "setitimer", "raise_signal"):
        before(signal, name, _signal)
    before(os, "getcwd", _working_folder)
    before(os, "read", lambda descriptor, *_: None if descriptor else note("Stdin"))
    before(_posixsubprocess, "fork_exec", lambda words, *_: _program(words[0]))
    before(type(os.environ), "__getitem__", _variable)
    before(type(os.environ), "__iter__", _in_a_case({"Hidden": "the whole environment"}))
    sys.stdin = _Stdin()
    warnings.simplefilter("always")
    warnings.showwarning = lambda *_, **__: note("Warning")
    sys.addaudithook(_audit)
    _watching = True


def _signal(*_: Any) -> None:
    # An event loop handles signals too, and puts them back.
    if not importing and names.is_own(sys._getframe(2).f_code.co_filename):
        note({"Process": "handles signals"})


def wipe() -> None:
    """Empties the working folder, so that no case sees another's files."""
    with unwatched():
        for folder in (work, _temporary):
            os.makedirs(folder, exist_ok=True)
            # The folder itself stays, because it is the working folder of this process's parent too.
            for entry in list(os.scandir(folder)):
                with suppress(OSError):
                    names.resolve("shutil:rmtree")(entry) if entry.is_dir(follow_symlinks=False) else os.remove(entry)
        os.chdir(work)
