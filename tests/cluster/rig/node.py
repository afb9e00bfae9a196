"""A one-node Kubernetes in namespaces and cgroups of its own, with real containers and no route out."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cluster.rig import images, settings
from tests.cluster.rig.waiting import until

_PROGRAMS = (
    "buildah",
    "busybox",
    "containerd",
    "etcd",
    "helm",
    "iptables",
    "kubelet",
    "micromamba",
    "minio",
    "mmdebstrap",
)
_CLONE_NEWNET = 0x40000000


def why_not_here():
    if sys.platform != "linux" or os.geteuid() != 0:
        return "the test node needs root on Linux"
    if not Path("/sys/fs/cgroup/memory").is_dir():
        return "the test node needs cgroup v1"
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        return f"the test node needs {', '.join(missing)}, which `make test` installs"
    return None


class Node:
    def __init__(self):
        self.state = images.CACHE / "node"
        self.kubeconfig = self.state / "kubeconfig"
        self._daemons = {}
        self._cgroups = []

    @contextlib.contextmanager
    def running(self):
        images.CACHE.mkdir(parents=True, exist_ok=True)
        with (images.CACHE / "lock").open("w") as lock, contextlib.ExitStack() as stack:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(self.state, ignore_errors=True)
            self.state.mkdir()
            self._commands = settings.prepare(self.state)
            stack.callback(self._remove_cgroups)
            self._make_cgroups()
            stack.callback(self._stop)
            self._unshare()
            for name in ("etcd", "containerd", "kube-apiserver"):
                self.start(name)
            until(lambda: self.run("ctr", "version", check=False).returncode == 0, f"containerd (logs: {self.state})")
            self.load("pause")
            self.await_api_server()
            for name in ("kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"):
                self.start(name)
            yield self

    def start(self, name, *program):
        """One of the node's own components, or any program under that name."""
        with (self.state / f"{name}.log").open("a") as log:
            command = self._entering(program or [name, *self._commands[name]])
            self._daemons[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def pid(self, name):
        return _only_child(self._daemons[name].pid)

    def kill(self, name):
        os.kill(self.pid(name), signal.SIGKILL)
        self._daemons[name].wait()

    def await_api_server(self):
        probe = ["kubectl", f"--kubeconfig={self.kubeconfig}", "get", "--raw=/readyz"]
        until(lambda: self.run(*probe, check=False).returncode == 0, f"the API server (logs: {self.state})")

    def run(self, *command, check=True):
        return subprocess.run(self._entering(command), capture_output=True, text=True, check=check)

    def load(self, name):
        image_id, ctr = images.build(name), ["ctr", "--namespace=k8s.io", "images"]
        note = images.CACHE / "containerd" / f"{name}.loaded"
        loaded = note.read_text() if note.exists() else None
        if loaded == image_id:
            return
        with tempfile.TemporaryDirectory(dir=images.CACHE) as folder:
            present = self.run(*ctr[:-1], "content", "list", "--quiet").stdout.split()
            self.run(*ctr, "import", images.export(name, folder, without=present))
        note.write_text(image_id)
        if loaded:
            self.run(*ctr, "remove", f"sha256:{loaded}")

    @contextlib.contextmanager
    def network(self):
        """Sockets and processes that this thread makes meanwhile are in the node's network."""
        libc = ctypes.CDLL(None, use_errno=True)
        with Path("/proc/thread-self/ns/net").open() as own, Path(f"/proc/{self._init}/ns/net").open() as nodes:
            assert libc.setns(nodes.fileno(), _CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
            try:
                yield
            finally:
                libc.setns(own.fileno(), _CLONE_NEWNET)

    def _unshare(self):
        namespaces = ["--net", "--mount", "--pid", "--cgroup", "--mount-proc", "--kill-child"]
        script = ["bash", Path(__file__).with_name("init.sh"), self.state, settings.ADDRESS, settings.SERVICES]
        command = self._in_cgroups(["unshare", *namespaces, *script])
        holder = self._daemons["init"] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"ready\n", "the node's namespaces could not be set up"
        self._init = _only_child(holder.pid)

    def _stop(self):
        self._daemons["init"].communicate()
        for daemon in self._daemons.values():
            daemon.wait()

    def _entering(self, command):
        return self._in_cgroups(
            ["nsenter", f"--target={self._init}", "--net", "--mount", "--pid", "--cgroup", *command]
        )

    def _in_cgroups(self, command):
        joins = "".join(f"echo $$ >'{cgroup}/cgroup.procs'; " for cgroup in self._cgroups)
        return ["setsid", "sh", "-ec", f'{joins}exec "$@"', "sh", *command]

    def _make_cgroups(self):
        # Under our own, so that whatever limits the tests also limits their pods.
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            parent = Path("/sys/fs/cgroup", controllers.removeprefix("name=") or "unified", path.lstrip("/"))
            if parent.is_dir():
                cgroup = parent / f"defectgate-{os.getpid()}"
                cgroup.mkdir()
                self._cgroups.append(cgroup)
                for name in ("cpuset.cpus", "cpuset.mems") if controllers == "cpuset" else ():
                    (cgroup / name).write_text((parent / name).read_text())

    def _remove_cgroups(self):
        def removed():
            with contextlib.suppress(OSError):
                for folder, _, _ in (found for cgroup in self._cgroups for found in os.walk(cgroup, topdown=False)):
                    Path(folder).rmdir()
            return not any(cgroup.exists() for cgroup in self._cgroups)

        until(removed, "the node's processes to end")


def _only_child(pid):
    return int(subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, check=True).stdout)
