"""Hosts made of namespaces, on a network that exists only while this process does."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

# All hosts share this folder, as they would a network file system.
SHARED = Path("/run/lab")
NAMESPACES = ("--net", "--mount", "--uts", "--ipc")
AGENT = SHARED / "agent"

_INSIDE = "IS_IN_SIDEBAND_LAB"


def run(*words: str | Path, script: str = "") -> str:
    done = subprocess.run(words, input=script, text=True, capture_output=True, timeout=60)
    if done.returncode != 0:
        raise OSError(f"{shlex.join(map(str, words))} failed: {done.stderr.strip()}")
    return done.stdout


def obstacle() -> str | None:
    """Why this process cannot make a lab, if it cannot."""
    if os.geteuid() != 0:
        return "namespace hosts need root"
    try:
        run("unshare", *NAMESPACES, "--pid", "--fork", "--mount-proc", "ip", "link")
    except OSError as failure:
        return str(failure)
    return None


def isolate() -> None:
    """Runs this script afresh with a network, mounts and process ids of its own.

    However it then ends, the kernel kills all that it started, and frees all that it made."""
    if not os.environ.pop(_INSIDE, ""):
        unshare = ["unshare", *NAMESPACES, "--pid", "--kill-child", "--mount-proc"]
        reaper = ["sh", "-c", '"$@"; exit', "sh"]
        words = [*unshare, *reaper, sys.executable, *sys.argv]
        os.execvpe("unshare", words, {**os.environ, _INSIDE: "1"})

    run("mount", "-t", "tmpfs", "-o", "mode=755", "lab", "/run")
    SHARED.mkdir()
    tempfile.tempdir = str(SHARED)
    for variable in "TMPDIR", "XDG_RUNTIME_DIR":
        os.environ.pop(variable, None)
    replace_file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
    replace_file("/etc/hosts", "")
    # Does what ssh would, at a small part of its cost.
    AGENT.write_text(f'#!/bin/sh\n. {SHARED}/"$1".host\nshift\nexec $enter sh -c "$*"\n')
    AGENT.chmod(0o755)


def replace_file(path: str, contents: str) -> None:
    """For this process and the hosts that it makes from now on."""
    handle, substitute = tempfile.mkstemp()
    os.fchmod(handle, 0o644)
    with open(handle, "w") as file:
        file.write(contents)
    run("mount", "--bind", substitute, path)


class Host:
    """Has its own name, network, /tmp and /dev/shm, and so shares no run-time files."""

    def __init__(self, name: str, kept: Iterable[Path]) -> None:
        self.name = name
        self.tmp = Path(tempfile.mkdtemp(prefix=name))
        self.tmp.chmod(0o1777)
        steps = ["set -e", f"echo {name} >/proc/sys/kernel/hostname", "ip link set lo up"]
        for path in kept:
            if path.is_relative_to("/tmp"):
                inside = self.tmp / path.relative_to("/tmp")
                inside.mkdir(parents=True, exist_ok=True)
                steps.append(shlex.join(["mount", "--bind", str(path), str(inside)]))
        steps += [f"mount --rbind {self.tmp} /tmp", "mount -t tmpfs shm /dev/shm"]
        self._kept = set(self.tmp.iterdir())
        script = "\n".join([*steps, "echo", "exec sleep infinity"])
        self._holder = subprocess.Popen(
            ["unshare", *NAMESPACES, "sh", "-c", script], stdout=subprocess.PIPE
        )
        assert self._holder.stdout
        with self._holder.stdout as ready:
            if not ready.readline():
                raise OSError(f"host {name} could not be made")
        self.pid = self._holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", *NAMESPACES]
        self._services: list[subprocess.Popen[bytes]] = []
        (SHARED / f"{name}.host").write_text(f"enter='{' '.join(self.enter)}'\n")

    def run(self, *words: str | Path, script: str = "") -> str:
        return run(*self.enter, *words, script=script)

    def serve(self, *words: str | Path) -> Path:
        """Starts a program that runs until the host is closed. Gives its log."""
        handle, log = tempfile.mkstemp(suffix=".log")
        with open(handle, "w") as to:
            self._services.append(
                subprocess.Popen(
                    [*self.enter, *words], stdin=subprocess.DEVNULL, stdout=to, stderr=to
                )
            )
        return Path(log)

    def add_addresses(self, interface: str, addresses: Iterable[str]) -> None:
        steps = [
            f"address add {each} dev {interface}" + (" nodad" if ":" in each else "")
            for each in addresses
        ]
        steps += [f"link set {interface} addrgenmode none", f"link set {interface} up"]
        self.run("ip", "-batch", "-", script="\n".join(steps) + "\n")

    def processes(self) -> dict[int, str]:
        """The names of all that live here, other than the host itself and its services."""
        network = os.readlink(f"/proc/{self.pid}/ns/net")
        own = {self.pid, *(service.pid for service in self._services)}
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if int(entry.name) not in own and os.readlink(entry / "ns/net") == network:
                    found[int(entry.name)] = (entry / "comm").read_text().strip()
        return found

    def leftovers(self) -> list[str]:
        files = {*self.tmp.iterdir(), *Path(f"/proc/{self.pid}/root/dev/shm").iterdir()}
        return [*self.processes().values(), *(path.name for path in files - self._kept)]

    def close(self) -> None:
        for service in self._services:
            service.kill()
            service.wait()
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._holder.kill()
        self._holder.wait()


class Lab:
    """This process is the switch: it has a port for each host's interface, and no address."""

    def __init__(self, names: Sequence[str], kept: Sequence[Path]) -> None:
        """`kept` stays visible on the hosts even if it lies under /tmp."""
        assert tempfile.tempdir == str(SHARED), "isolate() comes first"
        self.hosts = {name: Host(name, kept) for name in names}
        self._links: list[str] = []

    def __getitem__(self, name: str) -> Host:
        return self.hosts[name]

    def connect(self, interface: str, *patterns: str, names: Iterable[str] = ()) -> None:
        """Makes a network. In an address such as 10.0.0.{}/24, hosts count from 1."""
        members = [self.hosts[name] for name in names or self.hosts]
        steps = [f"link add {interface} up type bridge"]
        self._links.append(interface)
        for host in members:
            port = f"{host.name}-{interface}"
            steps.append(
                f"link add {port} up master {interface} type veth peer {interface} netns {host.pid}"
            )
            self._links.append(port)
        run("ip", "-batch", "-", script="\n".join(steps) + "\n")
        for host in members:
            host.add_addresses(interface, [self.address_of(host.name, each) for each in patterns])

    def address_of(self, name: str, pattern: str) -> str:
        return pattern.format(list(self.hosts).index(name) + 1)

    def publish_names(self, pattern: str | None) -> None:
        """Makes each host's name resolve to an address such as 10.0.0.{}, or to nothing."""
        lines = [f"{self.address_of(name, pattern)} {name}\n" for name in self.hosts if pattern]
        Path("/etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n" + "".join(lines))

    def close(self) -> None:
        # As a group, since each removal waits for the kernel's readers.
        steps = [f"link set {link} group 1" for link in self._links] + ["link delete group 1"]
        if self._links:
            run("ip", "-batch", "-", script="\n".join(steps) + "\n")
        for host in self.hosts.values():
            host.close()
