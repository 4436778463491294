"""Who is timed, and the command that starts each of them on this host."""

import configparser
import enum
import select
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from process import Pipeline
from rows import COLLECTIVES, IDLE, MESSAGING, REGISTRY, Row, Workload


class Role(enum.Enum):
    OURS = enum.auto()
    PEER = enum.auto()
    FLOOR = enum.auto()


@dataclass(frozen=True)
class Contender:
    name: str
    role: Role
    patterns: tuple[str, ...] = ()
    command: str = ""  # A pipeline, with <a program of the build> and {a fact of the run}.
    can_run: Callable[[Workload], bool] = lambda _: True
    transport: str = "tcp"
    is_other_interface: bool = False
    line: str = "TEXT"  # How a rank's line comes out; lines.py explains the form.

    def enters(self, row: Row) -> bool:
        return (
            row.workload.pattern in self.patterns
            and row.workload.transport == self.transport
            and self.can_run(row.workload)
            and (row.every_interface or not self.is_other_interface)
            and (self.role is not Role.PEER or not row.ours_only)
        )


def has_no_tags(workload: Workload) -> bool:
    return workload.pattern != "reversed_tags"


def is_pair(workload: Workload) -> bool:
    return workload.ranks == 2


def is_bare_stream(workload: Workload) -> bool:
    return has_no_tags(workload) and is_pair(workload) and workload.size > 0


def is_crowded_ring(workload: Workload) -> bool:
    return not is_pair(workload) and 0 < workload.size <= select.PIPE_BUF


# The programs that pin themselves do it all alike, so no launcher may bind them first.
SIDEBAND = "<sideband> run -n {ranks}"
MPIRUN = """
    <mpirun> -n {ranks} --allow-run-as-root --oversubscribe --bind-to none
    --mca oob_tcp_if_include lo
"""
HYDRA = "<hydra> -n {ranks} -bind-to none -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1"
SPAWN = "<plain> spawn {ranks}"

TRIAL = "{pattern} {ranks} {size} {window} {batches}"
SIDEBAND_TRIAL = f"{SIDEBAND} <messaging> {TRIAL}"
# On one host, the default settings choose shared memory.
SETTINGS = {"tcp": "tcp", "shm": "auto", "encrypted": "encrypted"}
OPENMPI = f"{MPIRUN} --mca pml ob1 --mca btl_tcp_if_include lo"
OPENMPI_SHM = f"{OPENMPI} --mca btl vader,self <openmpi> {TRIAL}"
MPICH = f"UCX_NET_DEVICES=lo {HYDRA} <mpich> {TRIAL}"
LOOPBACK_MPI = "UCX_NET_DEVICES=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=vader,self"
SERVICE = "{pattern} {size} {window} {watches} {batches}"
PRINT = "<plain> print {size} {window}"
EXPECT = "<plain> expect {size} {window}"
COMPILE = """
    env CCACHE_DISABLE=1 <compiler> -std=c++20 -O2 -include sideband/sideband.hpp
    -c -x c++ /dev/null -o {scratch}/empty.o
"""

LAUNCHERS = [
    ("sideband", Role.OURS, SIDEBAND),
    ("hydra", Role.PEER, HYDRA),
    ("openmpi", Role.PEER, MPIRUN),
    ("floor", Role.FLOOR, SPAWN),
]

# For each pattern, the launchers that offer it: their options, and the line that results.
OUTPUT_STYLES = {
    "print": {name: ("", "TEXT") for name, _, _ in LAUNCHERS},
    "label": {
        "sideband": ("--label", r"\[RANK\] TEXT"),
        "hydra": ("-prepend-rank", r"\[RANK\] TEXT"),
        "openmpi": ("--tag-output", r"\[\d+,RANK\]<stdout>:TEXT"),
    },
    "timestamp": {
        "sideband": ("--timestamp", r"[-\d]{10}T[:.\d]{12}Z TEXT"),
        "openmpi": ("--timestamp-output", r"[\w :]{24}<stdout>:TEXT"),
    },
    "json": {"sideband": ("--output json", r'\{[^{]*"rank":RANK,[^{]*"text":"TEXT\\n"\}')},
    "files": {
        "sideband": ("--output-dir {scratch} --show none", "TEXT"),
        "hydra": ("-outfile-pattern {scratch}/%r", "TEXT"),
        "openmpi": ("--output-filename {scratch}:nocopy", "TEXT"),
    },
}

INTERFACES: list[tuple[str, ...]] = [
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

CROWD_FLOOR = f"<crowd-floor> {TRIAL}"

CONTENDERS = [
    *(
        Contender(
            "sideband" + (f":{'+'.join(calls)}" if calls else ""),
            Role.OURS,
            MESSAGING,
            f"env SIDEBAND_TRANSPORT={setting} {SIDEBAND_TRIAL} {' '.join(calls)}",
            transport=transport,
            is_other_interface=bool(calls),
        )
        for transport, setting in SETTINGS.items()
        for calls in [(), *INTERFACES]
    ),
    # For one message to each, the plain calls are as ordinary an idiom as posting.
    Contender(
        "sideband:plain",
        Role.OURS,
        ("all_to_all",),
        f"{SIDEBAND_TRIAL} send recv_into",
        lambda workload: workload.window == 1,
        "shm",
    ),
    Contender("zeromq", Role.PEER, MESSAGING, f"<zeromq> {TRIAL}", has_no_tags),
    Contender("openmpi", Role.PEER, MESSAGING, f"{OPENMPI} --mca btl tcp,self <openmpi> {TRIAL}"),
    Contender("mpich", Role.PEER, MESSAGING, f"env MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self {MPICH}"),
    Contender("floor", Role.FLOOR, MESSAGING, f"<floor> {TRIAL}", is_bare_stream),
    Contender("openmpi", Role.PEER, MESSAGING, OPENMPI_SHM, transport="shm"),
    # It never yields, so where ranks share a core each message waits for a time slice.
    Contender("mpich", Role.PEER, MESSAGING, f"env {MPICH}", is_pair, "shm"),
    Contender("floor", Role.FLOOR, MESSAGING, f"<floor> {TRIAL} memory -", is_bare_stream, "shm"),
    Contender("floor", Role.FLOOR, ("token_ring",), CROWD_FLOOR, is_crowded_ring, "shm"),
    Contender("zeromq", Role.PEER, MESSAGING, f"<zeromq> {TRIAL} curve -", transport="encrypted"),
    # Collectives are not held to TCP: each contender may use shared memory.
    Contender("sideband", Role.OURS, COLLECTIVES, SIDEBAND_TRIAL),
    Contender("openmpi", Role.PEER, COLLECTIVES, OPENMPI_SHM),
    Contender("mpich", Role.PEER, COLLECTIVES, f"env {MPICH}"),
    Contender("floor", Role.FLOOR, ("barrier",), CROWD_FLOOR),
    Contender(
        "sideband", Role.OURS, ("wire_up", *REGISTRY, *IDLE), f"{SIDEBAND} <services> {SERVICE}"
    ),
    *(
        Contender(
            f"sideband:{way}", Role.OURS, ("wire_up",), f"{SIDEBAND} <services-{way}> {SERVICE}"
        )
        for way in ("shared", "lean")
    ),
    Contender("hydra", Role.PEER, ("wire_up",), HYDRA + " <pmi1> {ranks} {size}"),
    Contender("openmpi", Role.PEER, ("wire_up",), MPIRUN + " <pmix> {ranks} {size}"),
    Contender("floor", Role.FLOOR, ("wire_up",), f"{SPAWN} true"),
    *(
        Contender(name, role, (mpi,), f"env {LOOPBACK_MPI} {start} <{mpi}-start>")
        for mpi, own_launcher in (("mpich", "hydra"), ("openmpi", "openmpi"))
        for name, role, start in LAUNCHERS
        if name in ("sideband", own_launcher)
    ),
    *(Contender(name, role, ("launch",), f"{start} true") for name, role, start in LAUNCHERS),
    *(
        Contender(name, role, (pattern,), f"{start} {style[0]} {PRINT}", line=style[1])
        for pattern, styles in OUTPUT_STYLES.items()
        for name, role, start in LAUNCHERS
        if (style := styles.get(name))
    ),
    *(
        Contender(name, role, ("stdin",), f"{PRINT} | {start} {EXPECT}")
        for name, role, start in LAUNCHERS
        if name != "hydra"  # It gives up on large input: "process reading stdin too slowly".
    ),
    Contender("sideband", Role.OURS, ("compile",), COMPILE),
]


class Build:
    """The programs in a build folder, as listed by bench/meson.build."""

    def __init__(self, folder: Path) -> None:
        manifest = configparser.ConfigParser(interpolation=None)
        manifest.read_string((folder / "bench" / "manifest.ini").read_text())
        self.versions = dict(manifest["versions"])
        self._programs = {
            f"<{name}>": words.splitlines() for name, words in manifest["programs"].items()
        }

    def has(self, contender: Contender) -> bool:
        return all(name in self._programs for name in re.findall(r"<\S+>", contender.command))

    def pipeline(
        self, contender: Contender, workload: Workload, batches: int, scratch: str
    ) -> Pipeline:
        def expand(word: str) -> list[str]:
            facts = {**asdict(workload), "batches": batches, "scratch": scratch}
            return self._programs.get(word) or [word.format(**facts)]

        return [
            [each for word in command.split() for each in expand(word)]
            for command in contender.command.split("|")
        ]
