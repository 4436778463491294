"""What is timed: the speed targets, and a wide sweep of sizes and patterns."""

from dataclasses import dataclass, replace

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
MB = 1000 * 1000

# Patterns, by family. The programs of these four measure themselves.
MESSAGING = ("ping_pong", "busy_pair", "token_ring", "many_to_one", "all_to_all", "reversed_tags")
COLLECTIVES = ("barrier", "broadcast", "allgather")
REGISTRY = ("put", "get", "notify")
IDLE = ("idle_cpu", "idle_memory")
# The rest are timed as whole commands: these, "launch", "wire_up", "mpich", "openmpi", "stdin"
# and "compile".
PRINTING = ("print", "label", "timestamp", "json", "files")


@dataclass(frozen=True)
class Workload:
    """What a contender's program is told; the top of each program's source explains its share."""

    pattern: str
    ranks: int
    size: int = 0  # Bytes in a message, value or line.
    window: int = 1  # Messages in a batch, a rank's lines, registry entries, or idle milliseconds.
    watches: int = 0
    transport: str = "tcp"  # For messaging: or "shm" or "encrypted".

    @property
    def measures_itself(self) -> bool:
        return self.pattern in MESSAGING + COLLECTIVES + REGISTRY + IDLE

    @property
    def is_repeated(self) -> bool:
        """Whether it is brief enough to need repeating until it fills a run."""
        return self.pattern not in (*IDLE, *PRINTING, "compile") and self.size < GIB


@dataclass(frozen=True)
class Goal:
    """How many times as fast as the best peer, or as the floor, Sideband is to be."""

    ratio: float
    of_floor: bool = False


@dataclass(frozen=True)
class Ceiling:
    """What Sideband's figure is to stay under, in the row's unit."""

    figure: float


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    workload: Workload
    unit: str
    must: Goal | Ceiling | None = None
    aim: Goal | None = None
    every_interface: bool = False
    ours_only: bool = False
    is_survey: bool = False  # One of many, with no goal, and so given few and short rounds.
    limit_seconds: float = 30  # For one run. Open MPI's launcher sometimes hangs until then.

    @property
    def rounds(self) -> int:
        """How many a verdict takes. A ratio has the noise of two contenders in it."""
        return 3 if self.is_survey or isinstance(self.must, Ceiling) else 9

    @property
    def seconds(self) -> float:
        return 0.05 if self.is_survey else 0.25


TRANSPORTS = {"tcp": "TCP", "shm": "Same host"}


def latency(size: int, transport: str = "tcp") -> Workload:
    return Workload("ping_pong", 2, size, transport=transport)


def stream(
    size: int, transport: str = "tcp", pattern: str = "many_to_one", ranks: int = 2
) -> Workload:
    # The peers are fastest when a window's buffers stay in cache.
    window = min(max(MIB // max(size, 1), 1), 1024)
    return Workload(pattern, ranks, size, window, transport=transport)


def crowd(pattern: str, size: int, window: int = 1, ranks: int = 64) -> Workload:
    return Workload(pattern, ranks, size, window, transport="shm")


def tags(count: int) -> Workload:
    return Workload("reversed_tags", 2, 8, count)


def launch(ranks: int) -> Workload:
    return Workload("launch", ranks)


def wire_up(ranks: int) -> Workload:
    return Workload("wire_up", ranks, 256)


def text(pattern: str, total: int, line: int = 80, ranks: int = 4) -> Workload:
    return Workload(pattern, ranks, line, total // ranks // line)


NEAR_FLOOR = Goal(1 / 1.05, of_floor=True)

TARGETS = [
    Row("T1", "TCP, 8 B one-way latency", latency(8), "us", Goal(1), NEAR_FLOOR),
    Row("T2", "TCP, 64 B stream", stream(64), "M/s", Goal(2), Goal(4)),
    Row("T3", "TCP, 4 KiB stream", stream(4 * KIB), "GB/s", Goal(2), Goal(3)),
    Row("T4", "TCP, 1 MiB stream", stream(MIB), "GB/s", Goal(1), Goal(1.2)),
    Row("T5", "10,000 posted tags matched in reverse", tags(10_000), "us", Goal(10), Goal(50)),
    Row("S1", "Same host, 8 B one-way latency", latency(8, "shm"), "us", Goal(1), Goal(1.5)),
    Row("S2", "Same host, 64 B stream", stream(64, "shm"), "M/s", Goal(2), Goal(4)),
    Row("S3", "Same host, 4 KiB stream", stream(4 * KIB, "shm"), "GB/s", Goal(1), NEAR_FLOOR),
    Row("S4", "Same host, 1 MiB stream", stream(MIB, "shm"), "GB/s", Goal(2), Goal(2.5)),
    Row("O-all", "64 ranks, 64 B all-to-all", crowd("all_to_all", 64), "M/s", Goal(1)),
    Row("O-one", "64 ranks, 64 B many-to-one", crowd("many_to_one", 64, 64), "M/s", Goal(1)),
    Row("O-ring", "64 ranks, a hop of a token", crowd("token_ring", 8), "us", Goal(1)),
    Row(
        "O-quiet",
        "S1 beside 200 quiet ranks",
        crowd("busy_pair", 8, ranks=202),
        "us",
        ours_only=True,
        is_survey=True,
    ),
    Row("N1-64", "Encrypted, 64 B stream", stream(64, "encrypted"), "M/s", Goal(2), Goal(4)),
    Row("N1-1M", "Encrypted, 1 MiB stream", stream(MIB, "encrypted"), "GB/s", Goal(2), Goal(4)),
    Row("R1", "256 ranks put 256 B, fence and read all", wire_up(256), "ms", Goal(3), Goal(4.5)),
    Row("R2-barrier", "Barrier, 64 ranks", Workload("barrier", 64), "us", Goal(1), Goal(2)),
    Row(
        "R2-allgather",
        "Allgather 64 B, 64 ranks",
        Workload("allgather", 64, 64),
        "us",
        Goal(1),
        Goal(2),
    ),
    Row("L1", "Start and reap 256 x true", launch(256), "ms", Goal(1.3), Goal(2), limit_seconds=8),
    Row("L2", "Start and reap 1 x true", launch(1), "ms", Goal(1), Goal(1.5), limit_seconds=3),
    Row("M-mpich", "Start to exit, 4 ranks of MPICH", Workload("mpich", 4), "ms", Goal(1)),
    Row("M-openmpi", "Start to exit, 4 ranks of Open MPI", Workload("openmpi", 4), "ms", Goal(1)),
    Row(
        "F1",
        "4 ranks print 512 MB of 80 B lines",
        text("print", 512 * MB),
        "ms",
        Goal(1),
        Goal(1.5),
    ),
    Row(
        "F2",
        "The same with rank labels",
        text("label", 512 * MB),
        "ms",
        Goal(10),
        Goal(20),
        limit_seconds=60,
    ),
    Row(
        "idle-cpu",
        "An idle rank's share of a core",
        Workload("idle_cpu", 4, window=1000),
        "%",
        Ceiling(0.1),
    ),
    Row(
        "idle-memory",
        "An idle rank's private memory",
        Workload("idle_memory", 4, window=100),
        "MiB",
        Ceiling(2),
    ),
    Row("compile", "Compile the umbrella header at -O2", Workload("compile", 1), "s", Ceiling(3)),
]

SIZES = [0, 64, 1000, 4 * KIB, 16 * KIB + 3, 64 * KIB + 1, 300_007, MIB, 8 * MIB - 1, 64 * MIB, GIB]


def rate_unit(size: int) -> str:
    return "M/s" if size < KIB else "GB/s"


# What charts.py draws.
CURVES = [
    Row(f"{kind}-{transport}-{n}", f"{title}, {n:,} B {kind}", work, unit, is_survey=True)
    for transport, title in TRANSPORTS.items()
    for n in SIZES
    for kind, work, unit in (
        ("latency", latency(n, transport), "us"),
        ("stream", stream(n, transport), rate_unit(n)),
    )
]

VARIETY = [
    *(replace(row, every_interface=True) for row in CURVES),
    *(
        Row(
            f"{shape}-{transport}-{n}",
            f"{title}, {n:,} B on 8 ranks",
            stream(n, transport, shape, 8),
            rate_unit(n),
        )
        for transport, title in TRANSPORTS.items()
        for shape in ("many_to_one", "all_to_all")
        for n in (64, 4 * KIB, 64 * KIB + 1, MIB)
    ),
    *(
        Row(f"crowd-{shape}-{n}", f"{n:,} B on 64 ranks", crowd(shape, n), rate_unit(n))
        for shape in ("many_to_one", "all_to_all")
        for n in (4 * KIB, 64 * KIB + 1)
    ),
    # A peer that searches a list would take hours over the longest of these.
    *(
        Row(f"tags-{n}", f"{n:,} posted tags in reverse", tags(n), "us", ours_only=True)
        for n in (1000, 10_000, 100_000, 1_000_000)
    ),
    *(
        Row(f"wire_up-{n}", f"Wire-up of {n:,} ranks", wire_up(n), "ms", ours_only=True)
        for n in (64, 128, 256, 512, 1024)
    ),
    *(
        Row(
            f"registry-{call}-{entries}",
            f"Registry {call}, with {entries:,} entries and {watches:,} watches",
            Workload(call, 1, window=entries, watches=watches),
            "us",
        )
        for call in REGISTRY
        for entries, watches in ((10, 10), (1_000_000, 10_000))
    ),
    *(
        Row(f"{call}-{ranks}x{n}", f"{n:,} B {call}, {ranks} ranks", Workload(call, ranks, n), "us")
        for call, largest in (("broadcast", MIB), ("allgather", 64 * KIB))
        for ranks in (2, 8, 32)
        for n in (64, 4 * KIB, largest)
    ),
    *(
        Row(
            f"print-{n}", f"4 ranks print 128 MB of {n:,} B lines", text("print", 128 * MB, n), "ms"
        )
        for n in (10, 80, 64 * KIB)
    ),
    Row("print-timestamp", "128 MB of 80 B lines, with times", text("timestamp", 128 * MB), "ms"),
    Row("print-json", "128 MB of 80 B lines, as JSON", text("json", 128 * MB), "ms"),
    Row("print-files", "128 MB of 80 B lines, to a file a rank", text("files", 128 * MB), "ms"),
    Row("stdin", "100 MB from a pipe to rank 0", text("stdin", 100 * MB, ranks=1), "ms"),
]

# Each at its usual size and at ten times that, to show what grows faster than the work.
TENFOLD = [
    Row(f"tenfold-{name}-{n}", f"{title}: {n:,}", work(n), unit, ours_only=True)
    for name, title, work, usual, unit in (
        ("launch", "Start and reap, ranks", launch, 256, "ms"),
        ("wire_up", "Wire-up, ranks", wire_up, 256, "ms"),
        ("barrier", "Barrier, ranks", lambda n: Workload("barrier", n), 64, "us"),
        ("allgather", "64 B allgather, ranks", lambda n: Workload("allgather", n, 64), 64, "us"),
        ("one", "64 B many-to-one, ranks", lambda n: crowd("many_to_one", 64, 64, n), 64, "M/s"),
        ("ring", "A hop of a token, ranks", lambda n: crowd("token_ring", 8, 1, n), 64, "us"),
        ("print", "Labelled lines, MB", lambda n: text("label", n * MB), 512, "ms"),
        ("stdin", "Standard input, MB", lambda n: text("stdin", n * MB, ranks=1), 100, "ms"),
    )
    for n in (usual, 10 * usual)
]

WIDE = [replace(row, is_survey=True) for row in VARIETY + TENFOLD]
