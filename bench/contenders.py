"""Who is timed, and the command that starts each of them on loopback TCP."""

import configparser
import enum
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rows import Workload


class Role(enum.Enum):
    OURS = enum.auto()
    PEER = enum.auto()
    FLOOR = enum.auto()


@dataclass(frozen=True)
class Contender:
    name: str
    role: Role
    launch: str = ""  # The words that go before the program.
    can_run: Callable[[Workload], bool] = lambda _: True
    calls: tuple[str, ...] = ()  # The words that go after the workload.

    @property
    def program(self) -> str:
        return self.name.partition(":")[0]


def has_no_tags(workload: Workload) -> bool:
    return workload.pattern != "reversed_tags"


def is_bare_stream(workload: Workload) -> bool:
    return has_no_tags(workload) and workload.ranks == 2 and workload.size > 0


# The programs pin themselves, all alike, so no launcher may bind them first.
SIDEBAND = "env SIDEBAND_TRANSPORT=tcp {launcher} run -n {ranks} --"
OPENMPI = """
    {launcher} -n {ranks} --allow-run-as-root --oversubscribe --bind-to none
    --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo
"""
MPICH = """
    env MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo
    {launcher} -n {ranks} -bind-to none -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1
"""

INTERFACES = [
    ("send", "recv_into"),
    ("enqueue", "recv_into"),
    ("post_send", "post_recv"),
    ("enqueue", "recv"),
    ("enqueue", "post_recv"),
    ("enqueue", "recv_persistent"),
    ("enqueue", "peek"),
    ("enqueue", "wildcards"),
    ("enqueue", "with_timeout"),
    ("pack", "unpack"),
    ("gather", "scatter"),
]

CONTENDERS = [
    Contender("sideband", Role.OURS, SIDEBAND),
    *(
        Contender("sideband:" + "+".join(pair), Role.OURS, SIDEBAND, calls=pair)
        for pair in INTERFACES
    ),
    Contender("zeromq", Role.PEER, can_run=has_no_tags),
    Contender("openmpi", Role.PEER, OPENMPI),
    Contender("mpich", Role.PEER, MPICH),
    Contender("floor", Role.FLOOR, can_run=is_bare_stream),
]


class Build:
    """The programs in a build folder, as listed by bench/meson.build."""

    def __init__(self, folder: Path) -> None:
        self._manifest = configparser.ConfigParser(interpolation=None)
        self._manifest.read_string((folder / "bench" / "manifest.ini").read_text())

    def has(self, contender: Contender) -> bool:
        return self._manifest.has_section(contender.program)

    def versions(self) -> dict[str, str]:
        found = {name: self._manifest[name]["version"] for name in self._manifest.sections()}
        found["compiler"] = self._manifest.defaults()["compiler"]
        return {name: version for name, version in found.items() if version}

    def command(self, contender: Contender, workload: Workload, batches: int) -> list[str]:
        entry = self._manifest[contender.program]
        launch = [
            word.format(launcher=entry["launcher"], ranks=workload.ranks)
            for word in contender.launch.split()
        ]
        numbers = map(str, (workload.ranks, workload.size, workload.window, batches))
        return [*launch, entry["program"], workload.pattern, *numbers, *contender.calls]
