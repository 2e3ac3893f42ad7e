#!/usr/bin/env python3
"""Applies what `ecg init --kubernetes` writes to a control plane of its own, and runs the pods' commands in Docker.

There is no kubelet. This script stands in for one: it starts each container of each pod that the Job controller made,
with that pod's restrictions, and reports the pod's end.

It needs etcd, kube-apiserver, kube-controller-manager, kubectl, openssl and docker on PATH, an engine on this machine,
and /usr/bin/python3 with its venv module.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from common import ROOT, Command, ecg, environment, fail, run

MANIFEST = "ecg-kubernetes.yaml"
TOOLS = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "openssl", "docker"]
Object = dict[str, Any]


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Plane:
    """A control plane on loopback, which ends with the stack."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self.stack, self.folder, self.token = stack, folder, secrets.token_hex(16)
        store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
        run(["openssl", "genrsa", "-out", "accounts.key", "2048"], folder)
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "certs/apiserver.crt"}
        config = {
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "own", "user": {"token": self.token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own", "namespace": "ecg"}}],
            "current-context": "own",
        }
        (folder / "config").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        self.start(
            f"etcd --data-dir etcd --listen-client-urls {store} --advertise-client-urls {store} "
            f"--listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        )
        self.start(
            f"kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 "
            f"--secure-port {port} --cert-dir certs --token-auth-file tokens.csv --authorization-mode RBAC "
            "--endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer ecg "
            "--service-account-key-file accounts.key --service-account-signing-key-file accounts.key"
        )
        self.wait("the API server is ready", lambda: self.kubectl("get --raw /readyz", (0, 1)) == "ok")
        self.start(
            "kube-controller-manager --kubeconfig config --secure-port 0 --leader-elect=false "
            "--controllers job,serviceaccount"
        )

    def start(self, command: str) -> None:
        words = command.split()
        log = self.stack.enter_context((self.folder / f"{words[0]}.log").open("w"))
        process = self.stack.enter_context(subprocess.Popen(words, cwd=self.folder, stdout=log, stderr=log))
        self.stack.callback(process.kill)

    def kubectl(self, command: str, statuses: tuple[int, ...] = (0,)) -> str:
        words = ["kubectl", "--kubeconfig", "config", "--cache-dir", "cache", *command.split()]
        return run(words, self.folder, statuses)[0]

    def get(self, what: str) -> Any:
        return json.loads(self.kubectl(f"get {what} --output json"))

    def wait(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not holds():
            if time.monotonic() > deadline:
                logs = "".join(f"\n{log.name}: {log.read_text()[-1500:]}" for log in self.folder.glob("*.log"))
                fail(f"it never came true that {what}{logs}")
            time.sleep(1)
        print(what, flush=True)


def value(pod: Object, variable: Object) -> str:
    if "value" in variable:
        return str(variable["value"])
    _, kind, key = re.split(r"\.|\['", variable["valueFrom"]["fieldRef"]["fieldPath"].removesuffix("']"), maxsplit=2)
    return str(pod["metadata"][kind][key])


def docker_run(pod: Object, container: Object, folder: Path) -> Command:
    """The options for one container. The engine's default seccomp profile is what `RuntimeDefault` asks for."""
    user, confined = pod["spec"]["securityContext"], container["securityContext"]
    if user["seccompProfile"]["type"] != "RuntimeDefault" or confined["allowPrivilegeEscalation"]:
        fail("the pod is less confined than its containers would be here")
    limits, variables = container["resources"]["limits"], {it["name"]: value(pod, it) for it in container["env"]}

    def expanded(text: str) -> str:
        return re.sub(r"\$\$|\$\((\w+)\)", lambda it: variables.get(it[1], it[0]) if it[1] else "$", text)

    options = (
        f"--rm --network none --security-opt no-new-privileges --user {user['runAsUser']}:{user['runAsGroup']} "
        f"--read-only={confined['readOnlyRootFilesystem']} --cap-drop {confined['capabilities']['drop'][0]} "
        f"--cpus {limits['cpu']} --memory {limits['memory'].removesuffix('i')} --workdir {container['workingDir']}"
    ).split()
    options += [f"--env={name}={text}" for name, text in variables.items()]
    for mount in container["volumeMounts"]:
        volume = next(it for it in pod["spec"]["volumes"] if it["name"] == mount["name"])
        top = folder / "volumes" / ("claim" if "persistentVolumeClaim" in volume else pod["metadata"]["name"])
        path = (top if top.name == "claim" else top / mount["name"]) / expanded(mount.get("subPathExpr", ""))
        path.mkdir(parents=True, exist_ok=True)
        for writable in (top, path):
            writable.chmod(0o777)
        options.append(f"--volume={path}:{mount['mountPath']}")
    return [
        "docker",
        "run",
        *options,
        "--volume=/usr:/usr:ro",
        container["image"],
        *map(expanded, container["command"]),
    ]


def make_image(stack: ExitStack, folder: Path) -> str:
    """The example, pytest and ecg. The rest is the machine's /usr, so nothing is pulled."""
    root, name = folder / "root", f"ecg-bench:{secrets.token_hex(4)}"
    shutil.copytree(ROOT / "examples" / "shop", root / "project", ignore=shutil.ignore_patterns(".*", "tests"))
    run(["/usr/bin/python3", "-m", "venv", "--without-pip", root / "project" / ".venv"], folder)
    (installed,) = environment("pytest==8.3.5").glob("lib/*/site-packages")
    (wanted,) = root.glob("project/.venv/lib/*/site-packages")
    shutil.copytree(installed, wanted, dirs_exist_ok=True)
    (root / "opt").mkdir()
    shutil.copy(ecg(), root / "opt" / "ecg")
    for link in ("bin", "lib", "lib64"):
        (root / link).symlink_to(f"usr/{link}")
    run(["tar", "--create", "--mode=a+rX", "--file=image.tar", "--directory", root, "."], folder)
    run(["docker", "import", "--change", "ENV PATH=/opt:/usr/bin", "image.tar", name], folder)
    stack.callback(run, ["docker", "image", "rm", name], folder)
    return name


def main() -> None:
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        fail(f"these are not on PATH: {', '.join(missing)}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        run([ecg(), "init", "--kubernetes"], folder)
        text = re.sub(r"&image \S+", f"&image {make_image(stack, folder)}", (folder / MANIFEST).read_text())
        (folder / MANIFEST).write_text(text.replace("value: 10m", f"value: {os.environ.get('BUDGET', '6s')}"))

        plane = Plane(stack, folder)
        plane.kubectl("create namespace ecg")
        plane.kubectl("label namespace ecg pod-security.kubernetes.io/enforce=restricted")
        plane.wait("the namespace is ready", lambda: bool(plane.get("serviceaccounts")["items"]))
        if plane.kubectl("run unconfined --image none", (0, 1)):
            fail("the restricted level let an unconfined pod in")
        print(plane.kubectl(f"apply --validate=strict --warnings-as-errors --filename {MANIFEST}"), end="")
        shards = plane.get("job ecg")["spec"]["completions"]
        plane.wait(f"the Job has {shards} pods", lambda: len(plane.get("pods")["items"]) == shards)

        (folder / "ended.json").write_text(json.dumps({"status": {"phase": "Succeeded"}}))
        for pod in plane.get("pods --selector app.kubernetes.io/name=ecg")["items"]:
            for container in pod["spec"]["initContainers"] + pod["spec"]["containers"]:
                print(f"\n== {pod['metadata']['name']}, {container['name']}", flush=True)
                if subprocess.run(docker_run(pod, container, folder), check=False).returncode:
                    fail("the container failed")
            plane.kubectl(f"patch pod {pod['metadata']['name']} --subresource status --patch-file ended.json")
        plane.wait("\nthe Job is complete", lambda: "completionTime" in plane.get("job ecg")["status"])

        (results,) = folder.glob("volumes/claim/run-*")
        files = re.findall(r"^\+\+\+ b/(.*_guard\.py)", (results / "guards.patch").read_text(), re.MULTILINE)
        bugs = len(list(results.glob("evidence/bug-*")))
        if not (files and bugs and (results / "report.html").is_file()):
            fail("the volume lacks bugs, guards or the report")
        print(f"the volume holds {bugs} bugs, the report, and a patch with {len(files)} files of guards")


if __name__ == "__main__":
    main()
