"""Starts the services in services.json for the guards beside it.

They run on loopback, in a temporary copy of the project, with throw-away data and
none of your variables. HTTP calls to outside hosts go to a proxy that refuses them.
"""

from __future__ import annotations

import atexit
import contextlib
import fnmatch
import functools
import glob
import http.client
import json as jsonlib
import math
import operator
import os
import re
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

HERE = Path(__file__).resolve().parent
CONFIG = jsonlib.loads((HERE / "services.json").read_text(encoding="utf-8"))
HOST = "127.0.0.1"
SECONDS, MOST_BYTES = 10, 1 << 22
# Python and Node load these first. They stop clients that ignore the proxy variables.
FENCES = {
    "sitecustomize.py": """
import re, socket
def fence(owner, name, host_of):
    real = getattr(owner, name)
    def fenced(*given, **named):
        host = host_of(*given, **named) or ""
        host = host.decode() if isinstance(host, bytes) else host
        if not re.fullmatch("|localhost|127[.0-9]+|0.0.0.0|::1?", host) and host != socket.gethostname():
            raise socket.gaierror(socket.EAI_NONAME, "guards refuse to reach " + host)
        return real(*given, **named)
    setattr(owner, name, fenced)
for name in ("getaddrinfo", "gethostbyname"):
    fence(socket, name, lambda host, *_, **__: host)
for name in ("connect", "connect_ex", "sendto"):
    fence(socket.socket, name, lambda *given: isinstance(given[-1], tuple) and given[-1][0])
""",
    "fence.cjs": """
const sockets = require("node:net").Socket.prototype;
const connect = sockets.connect;
sockets.connect = function (...given) {
  const [first, second] = given.flat();
  const host = typeof first === "object" ? !first.path && first.host : second;
  if (typeof host !== "string" || /^(|localhost|127[.0-9]+|0.0.0.0|::1?)$/.test(host)) {
    return connect.apply(this, given);
  }
  const error = Object.assign(new Error("guards refuse to reach " + host), { code: "ENOTFOUND" });
  this.connecting = true;
  setImmediate(() => this.destroy(error));
  return this;
};
""",
}
NOT_COPIED = [".git", ".ecg", ".env", ".env.*", "*.env", "*.pem", "*.key", "__pycache__"]
HOP_BY_HOP = {"connection", "content-length", "keep-alive", "transfer-encoding"}
# PostgreSQL refuses to run as root.
IS_ROOT = os.name == "posix" and os.geteuid() == 0
OWNER: dict[str, Any] = {"user": 65534} if IS_ROOT else {}
NOTHING: Any = object()
racing = threading.local()


class Response:
    """Its status is 0 if no answer came."""

    def __init__(self, status: int, headers: list[tuple[str, str]], data: bytes):
        self.status, self.fields, self.data = status, headers, data
        self.headers = {name.lower(): value for name, value in headers}
        self.content_type = self.headers.get("content-type", "").split(";")[0].strip()
        self.text = data.decode(errors="replace")
        try:
            self.body, self.is_json = jsonlib.loads(self.text), True
        except ValueError:
            self.body, self.is_json = self.text, False

    def __repr__(self) -> str:
        return f"<{self.status} {self.text[:300]}>"

    def each(self, pointer: str) -> list[Any]:
        """The parts of the body at a JSON pointer, where `*` is every item."""
        found = [self.body]
        for part in pointer.split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            found = [it for one in found for at, it in pairs(one) if key in ("*", at)]
        return found

    def pick(self, pointer: str) -> Any:
        for found in self.each(pointer):
            return found
        raise LookupError(f"there is no {pointer} in {self}")

    def has_status(self, statuses: list[str]) -> bool:
        patterns = [it.upper().replace("X", "?") for it in statuses]
        return any(fnmatch.fnmatch(str(self.status), it) for it in patterns)

    def has_content_type(self, types: list[str]) -> bool:
        patterns = [it.split(";")[0].strip().lower() for it in types]
        return any(fnmatch.fnmatch(self.content_type.lower(), it) for it in patterns)

    def misfits(self, pointer: str, keyword: str, wanted: Any) -> list[Any]:
        """The parts of the body that break one keyword of JSON Schema."""
        return [it for it in self.each(pointer) if not fits(it, keyword, wanted)]


def pairs(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, list):
        return [(str(at), item) for at, item in enumerate(value)]
    return value.items() if isinstance(value, dict) else []


def fits(value: Any, keyword: str, wanted: Any) -> bool:
    kinds = {bool: "boolean", str: "string", list: "array", dict: "object"}
    kind = "null" if value is None else kinds.get(type(value), "number")
    several = wanted if isinstance(wanted, list) else [wanted]
    if keyword == "type":
        is_whole = kind == "number" and value % 1 == 0
        return kind in several or (is_whole and "integer" in several)
    if keyword in ("enum", "const"):
        return value in (wanted if keyword == "enum" else [wanted])
    if keyword == "required":
        return kind != "object" or all(name in value for name in several)
    if keyword == "pattern":
        return kind != "string" or matches(value, wanted)
    about, compare = {
        "minimum": ("number", operator.ge),
        "maximum": ("number", operator.le),
        "exclusiveMinimum": ("number", operator.gt),
        "exclusiveMaximum": ("number", operator.lt),
        "minLength": ("string", operator.ge),
        "maxLength": ("string", operator.le),
        "minItems": ("array", operator.ge),
        "maxItems": ("array", operator.le),
    }[keyword]
    return kind != about or compare(value if kind == "number" else len(value), wanted)


def matches(text: str, pattern: str) -> bool:
    return re.search(pattern, text) is not None


def divide(a: float, b: float) -> float:
    """As in CEL, a quotient of integers is rounded towards zero."""
    return math.trunc(a / b) if isinstance(a + b, int) else a / b


def remainder(a: float, b: float) -> float:
    return a - b * divide(a, b)


def exchange(port: int, method: str, target: str, headers: dict[str, str], data: bytes | None) -> Response:
    connection = http.client.HTTPConnection(HOST, port, timeout=SECONDS)
    try:
        connection.connect()
        if barrier := vars(racing).pop("barrier", None):
            barrier.wait(SECONDS)
        connection.request(method, target, data, headers)
        with connection.getresponse() as answer:
            body, until = b"", time.monotonic() + SECONDS
            while part := answer.read1(1 << 16):
                body += part
                if len(body) > MOST_BYTES or time.monotonic() > until:
                    break
            return Response(answer.status, answer.getheaders(), body)
    except (OSError, http.client.HTTPException) as error:
        return Response(0, [], f"no answer: {error}".encode())
    finally:
        connection.close()


class Proxy(ThreadingHTTPServer):
    """Answers with what `reply` gives, or hangs up if that is None."""

    request_queue_size = 128

    def __init__(self, reply: Callable[[Call], Response | None]):
        super().__init__((HOST, 0), Call, bind_and_activate=False)
        # The usual way to bind would look up this machine's name.
        self.socket.bind((HOST, 0))
        self.server_activate()
        self.reply, self.port = reply, self.socket.getsockname()[1]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Call(BaseHTTPRequestHandler):
    server: Proxy

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def answer(self) -> None:
        self.data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "chunked" in self.headers.get("Transfer-Encoding", ""):
            while size := int(self.rfile.readline().split(b";")[0], 16):
                self.data += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        response = self.server.reply(self)
        if response and response.status:
            with contextlib.suppress(OSError):
                self.send_response_only(response.status)
                for name, value in end_to_end(response.fields):
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(response.data)))
                self.end_headers()
                self.wfile.write(response.data)


def end_to_end(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, it) for name, it in headers if name.lower() not in HOP_BY_HOP]


def outside(call: Call) -> Response:
    """A canned answer, or a refusal. Nothing is ever passed on."""
    url = urlsplit(call.path)
    for canned in CONFIG.get("outside", []):
        is_meant = fnmatch.fnmatch(f"{call.command} {url.path}", canned.get("when", "*"))
        if is_meant and canned["host"] in (url.hostname, url.netloc):
            headers = [("Content-Type", "application/json")]
            return Response(canned.get("status", 200), headers, canned["body"].encode())
    return Response(502, [], b"guards do not call outside hosts")


def claim_port(name: str, port: int) -> int:
    """That port if it is free. For 0, any free one."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            # Some systems let a second server bind beside one on every address.
            if port and is_listening(port):
                raise OSError
            probe.bind((HOST, port))
        except OSError:
            advice = "stop what uses it, or put {port} in its command"
            raise RuntimeError(f"port {port} of {name} is taken: {advice}") from None
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def program(name: str) -> str:
    usual = glob.glob("/usr/lib/postgresql/*/bin") + glob.glob("/usr/pgsql-*/bin")
    folders = [os.environ.get("PATH", os.defpath), *sorted(usual, reverse=True)]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return os.path.realpath(found)
    raise RuntimeError(f"these guards need {name}: install it, or add it to PATH")


@functools.cache
def empty_cluster() -> Path:
    """PostgreSQL's files, made once and copied for each test."""
    folder = Path(tempfile.mkdtemp(prefix="guard-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    folder.chmod(0o777 if OWNER else 0o700)
    flags = "-U postgres -A trust -E UTF8 --no-locale --no-sync --wal-segsize=1"
    command = [program("initdb"), "-D", "data", *flags.split()]
    done = subprocess.run(command, check=False, cwd=folder, env={}, capture_output=True, **OWNER)
    if done.returncode:
        raise RuntimeError(f"initdb failed: {done.stderr.decode()}")
    return folder / "data"


def run_sql(port: int, script: str) -> None:
    hello = struct.pack("!i", 3 << 16) + b"user\0postgres\0\0"
    with socket.create_connection((HOST, port)) as link, link.makefile("rb") as replies:
        for kind, message in [(b"", hello), (b"Q", script.encode() + b"\0")]:
            link.sendall(kind + struct.pack("!i", len(message) + 4) + message)
            while kind != b"Z":
                kind, size = replies.read(1), int.from_bytes(replies.read(4), "big")
                reply = replies.read(max(size - 4, 0))
                if kind in (b"E", b"G", b""):
                    raise OSError(f"PostgreSQL refused: {reply.decode()!r}")


def run_redis(port: int, script: str) -> None:
    with socket.create_connection((HOST, port)) as link, link.makefile("rb") as replies:
        for words in [shlex.split(it, comments=True) for it in script.splitlines()]:
            parts = [f"${len(word.encode())}\r\n{word}\r\n" for word in words]
            link.sendall(f"*{len(words)}\r\n{''.join(parts)}".encode())
        link.sendall(b"ECHO finished\r\n")
        while (reply := replies.readline()) != b"finished\r\n":
            if reply[:1] in (b"-", b""):
                raise OSError(f"Redis refused: {reply.decode()!r}")


def copy_project(source: Path, target: Path) -> None:
    """Installed and built things are linked, since they are large."""
    target.mkdir()
    for entry in source.iterdir():
        if any(fnmatch.fnmatch(entry.name, it) for it in NOT_COPIED):
            continue
        is_installed = entry.name in ("node_modules", "target", "deps")
        if entry.is_dir() and (is_installed or (entry / "pyvenv.cfg").exists()):
            (target / entry.name).symlink_to(entry)
        elif entry.is_dir() and entry.resolve() not in target.resolve().parents:
            if entry.resolve() not in [source.resolve(), *source.resolve().parents]:
                copy_project(entry, target / entry.name)
        elif entry.is_file():
            shutil.copy(entry, target)
            (target / entry.name).chmod(entry.stat().st_mode | 0o200)


class Service:
    def __init__(self, system: System, config: dict[str, Any]):
        self.system, self.config = system, config
        self.name, self.kind = config["name"], config["kind"]
        self.data = system.folder / f"data-{len(system.services)}"
        self.log = self.data.with_suffix(".log")
        given = [*config.get("command", []), *config.get("variables", {}).values()]
        is_free = any("{port}" in it for it in given)
        self.port = claim_port(self.name, 0 if is_free else config.get("port", 0))
        self.process: subprocess.Popen[bytes] | None = None
        # What other services are told.
        self.shared_port = self.port
        if self.kind == "http":
            self.shared_port = system.proxy(self.relay)

    def send(
        self,
        line: str,
        *,
        fill: Iterable[Any] = (),
        identity: str | None = None,
        headers: dict[str, str] | None = None,
        json: Any = NOTHING,
        text: str | None = None,
        fault: dict[str, Any] | None = None,
        until: list[int] | None = None,
    ) -> Response:
        """Send `METHOD /path`, where `fill` goes into each `{}`.

        `fault` troubles one call between services meanwhile. With `until`, the
        request is repeated for a short time until it gets one of those statuses.
        """
        system = self.system
        method, target = line.split(" ", 1)
        for value in fill:
            target = target.replace("{}", quote(plain(value), safe=""), 1)
        text = text if json is NOTHING else jsonlib.dumps(json)
        data = None if text is None else text.encode()
        own = {} if text is None else {"content-type": "application/json"}
        own.update({name.lower(): it for name, it in (headers or {}).items()})

        def once() -> Response:
            whole = {**system.credentials.get(identity or "", {}), **own}
            if cookie := system.credentials.get(identity or "", {}).get("cookie"):
                whole["cookie"] = "; ".join(filter(None, [cookie, own.get("cookie")]))
            return exchange(self.port, method, target, whole, data)

        if fault:
            system.fault = dict(fault)
        response = once()
        if response.status == 401 and identity and identity in system.renewable:
            system.log_in(identity)
            response = once()
        deadline = time.monotonic() + 3
        while until and response.status not in until and time.monotonic() < deadline:
            time.sleep(0.1)
            response = once()
        if fault:
            system.fault = {}
        return response

    def relay(self, call: Call) -> Response | None:
        """Pass on a call from another service, with the trouble that is due."""
        trouble = ""
        with self.system.lock:
            if (fault := self.system.fault).get("callee") == self.name:
                fault["call"] -= 1
                trouble = fault["trouble"] if fault["call"] == 0 else ""
        if trouble in ("drop", "fail"):
            return Response(503, [], b"") if trouble == "fail" else None
        if trouble.startswith("delay"):
            time.sleep(int(trouble.split()[1]) / 1000)
        headers = dict(end_to_end(call.headers.items()))
        request = (self.port, call.command, call.path, headers, call.data or None)
        response = exchange(*request)
        if trouble == "duplicate":
            exchange(*request)
        return None if trouble == "lose the answer" else response

    def url(self) -> str:
        address = f"{HOST}:{self.shared_port}"
        if self.kind == "postgres":
            return f"postgresql://postgres@{address}/postgres"
        return f"{self.kind}://{address}"

    def filled(self, text: str) -> str:
        for name, other in self.system.services.items():
            text = text.replace(f"{{{name}.url}}", other.url())
            text = text.replace(f"{{{name}.port}}", str(other.shared_port))
        return text.replace("{port}", str(self.port)).replace("{data}", str(self.data))

    def create(self) -> None:
        """Start it on its seed data."""
        seed = self.config.get("seed") and self.system.project / self.config["seed"]
        if self.kind == "postgres":
            shutil.copytree(empty_cluster(), self.data)
            for path in [self.data, *self.data.rglob("*")] if OWNER else []:
                os.chown(path, OWNER["user"], -1)
        elif seed and self.kind == "http" and seed.is_dir():
            shutil.copytree(seed, self.data)
        else:
            self.data.mkdir()
            if seed and self.kind == "http":
                shutil.copy(seed, self.data)
        self.start()
        if seed and self.kind != "http":
            run = run_sql if self.kind == "postgres" else run_redis
            run(self.port, seed.read_text(encoding="utf-8"))

    def command(self) -> list[str]:
        if self.kind == "postgres":
            flags = f"-F -h {HOST} -p {self.port} -c dynamic_shared_memory_type=mmap"
            return [program("postgres"), "-D", str(self.data), "-k", "", *flags.split()]
        if self.kind == "redis":
            flags = f"--bind {HOST} --port {self.port} --appendonly yes"
            # It acts by the name that it is started under.
            found = shutil.which("redis-server") or program("redis-server")
            return [found, "--dir", str(self.data), *flags.split()]
        return [self.filled(word) for word in self.config["command"]]

    def start(self) -> None:
        given = self.config.get("variables", {}).items()
        variables = {name: self.filled(value) for name, value in given}
        fences = self.system.folder / "fences"
        paths = filter(None, [str(fences), variables.get("PYTHONPATH")])
        options = f'--require "{fences}/fence.cjs" {variables.get("NODE_OPTIONS", "")}'
        variables.update(PYTHONPATH=os.pathsep.join(paths), NODE_OPTIONS=options)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(),
                cwd=self.system.project / self.config.get("folder", "."),
                env={**self.system.variables, **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **(OWNER if self.kind == "postgres" else {}),
            )
        deadline = time.monotonic() + self.config.get("ready_seconds", 30)
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                printed = self.log.read_text(errors="replace")[-2000:]
                raise RuntimeError(f"{self.name} did not get ready: {printed}")
            time.sleep(0.01)

    def is_ready(self) -> bool:
        if self.kind == "http":
            path = self.config.get("ready")
            status = exchange(self.port, "GET", path or "/", {}, None).status
            return status > 0 and (status < 500 or not path)
        try:
            (run_sql if self.kind == "postgres" else run_redis)(self.port, "")
        except OSError:
            return False
        return True

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is None:
            return
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            is_postgres = self.kind == "postgres"
            os.killpg(process.pid, signal.SIGINT if is_postgres else signal.SIGTERM)
            process.wait(SECONDS if is_postgres else 2)
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def plain(value: Any) -> str:
    return value if isinstance(value, str) else jsonlib.dumps(value)


class System:
    """All the services, from their seed data, with every identity logged in."""

    def __init__(self) -> None:
        self.identities = {it["name"]: it for it in CONFIG.get("identities", [])}
        self.lock = threading.Lock()
        self.cleanup = contextlib.ExitStack()

    def __enter__(self) -> System:  # noqa: PYI034
        if os.name != "posix":
            raise unittest.SkipTest("needs process groups to stop the services")
        self.services: dict[str, Service] = {}
        self.fault: dict[str, Any] = {}
        self.credentials: dict[str, dict[str, str]] = {}
        self.renewable: set[str] = set()
        try:
            self.start()
        except BaseException:
            self.cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def __getitem__(self, name: str) -> Service:
        return self.services[name]

    def start(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="guard-"))
        self.cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.folder.chmod(0o711 if OWNER else 0o700)
        self.project = self.folder / "project"
        (self.folder / "fences").mkdir()
        for name, text in FENCES.items():
            (self.folder / "fences" / name).write_text(text, encoding="utf-8")
        refuser = f"http://{HOST}:{self.proxy(outside)}"
        path = [os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
        self.variables = {"PATH": os.pathsep.join(path), "LANG": "C.UTF-8", "TZ": "UTC"}
        self.variables.update(HOME=str(self.folder), TMPDIR=str(self.folder))
        self.variables.update(NODE_USE_ENV_PROXY="1")
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], refuser)
        for name, value in {**proxies, "no_proxy": f"{HOST},localhost"}.items():
            self.variables.update({name: value, name.upper(): value})
        for config in CONFIG["services"]:
            self.services[config["name"]] = Service(self, config)
        self.running = self.cleanup.enter_context(contextlib.ExitStack())
        self.populate()

    def populate(self) -> None:
        self.running.callback(shutil.rmtree, self.project, ignore_errors=True)
        copy_project((HERE / CONFIG["project"]).resolve(), self.project)
        for name in self.services:
            self.create(name)
        for name in self.identities:
            self.log_in(name)

    def create(self, name: str) -> None:
        service = self[name]
        if service.process is None:
            for needed in service.config.get("needs", []):
                self.create(needed)
            self.running.callback(shutil.rmtree, service.data, ignore_errors=True)
            self.running.callback(service.stop)
            service.create()

    def proxy(self, reply: Callable[[Call], Response | None]) -> int:
        proxy = Proxy(reply)
        self.cleanup.callback(proxy.close)
        return int(proxy.port)

    def configured(self, request: dict[str, Any], identity: str) -> Response:
        first = next(name for name, it in self.services.items() if it.kind == "http")
        return self[request.get("service", first)].send(
            request["send"],
            identity=request.get("identity", identity),
            headers=request.get("headers"),
            text=request.get("body"),
        )

    def log_in(self, name: str) -> None:
        identity, cookies = self.identities[name], {}
        answer = Response(200, [], b"")
        self.renewable.discard(name)
        own = self.credentials[name] = {}
        for request in identity.get("login", []):
            answer = self.configured(request, name)
            for header, value in answer.fields:
                if header.lower() == "set-cookie":
                    cookies[value.split("=")[0]] = value.split(";")[0]
                    own["cookie"] = "; ".join(cookies.values())
        if not 200 <= answer.status < 400:
            raise RuntimeError(f"{name} cannot log in: {answer}")
        for header, value in identity.get("headers", {}).items():
            own[header.lower()] = re.sub(r"\{(/[^}]*)\}", lambda found: plain(answer.pick(found[1])), value)
        if identity.get("login"):
            self.renewable.add(name)

    def log_out(self, name: str) -> None:
        """The identity goes on with the credentials that it had."""
        self.renewable.discard(name)
        self.configured(self.identities[name]["logout"], name)

    def demote(self, name: str) -> None:
        self.renewable.discard(name)
        self.configured(self.identities[name]["demote"], name)

    def restart(self, name: str) -> None:
        """It keeps its data."""
        self[name].stop()
        self[name].start()

    def together(self, *requests: Callable[[], Response]) -> list[Response]:
        """Each connects first, and then all are sent at the same moment."""
        barrier = threading.Barrier(len(requests))

        def send(request: Callable[[], Response]) -> Response:
            racing.barrier = barrier
            return request()

        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(send, requests))

    def warm_up(self, read: Callable[[], Response]) -> None:
        """Fill the service's pools, since a request that waits for a connection misses a race."""
        self.together(*[read] * 8)

    def attempts(self, count: int) -> Iterator[int]:
        """Each starts from the seed data."""
        for attempt in range(count):
            if attempt:
                self.running.close()
                self.populate()
            yield attempt
