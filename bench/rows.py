"""What is timed: the speed targets, and a wide sweep of sizes and patterns."""

from dataclasses import dataclass

KIB = 1024
MIB = 1024 * KIB


@dataclass(frozen=True)
class Workload:
    """The arguments that every contender's program takes; harness.hpp explains them."""

    pattern: str
    ranks: int
    size: int
    window: int


@dataclass(frozen=True)
class Goal:
    """How many times as fast as the best peer, or as the floor, Sideband is to be."""

    ratio: float
    of_floor: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    workload: Workload
    unit: str
    must: Goal | None = None
    aim: Goal | None = None
    contenders: tuple[str, ...] = ("sideband", "zeromq", "openmpi", "mpich", "floor")  # Globs.


def latency(size: int) -> Workload:
    return Workload("ping_pong", 2, size, 1)


def stream(size: int, pattern: str = "many_to_one", ranks: int = 2) -> Workload:
    # The peers are fastest when a window's buffers stay in cache.
    window = min(max(MIB // max(size, 1), 1), 1024)
    return Workload(pattern, ranks, size, window)


def tags(count: int) -> Workload:
    return Workload("reversed_tags", 2, 8, count)


NEAR_FLOOR = Goal(1 / 1.05, of_floor=True)

TARGETS = [
    Row("T1", "TCP, 8 B one-way latency", latency(8), "us", Goal(1), NEAR_FLOOR),
    Row("T2", "TCP, 64 B stream", stream(64), "M/s", Goal(2), Goal(4)),
    Row("T3", "TCP, 4 KiB stream", stream(4 * KIB), "GB/s", Goal(2), Goal(3)),
    Row("T4", "TCP, 1 MiB stream", stream(MIB), "GB/s", Goal(1), Goal(1.2)),
    Row("T5", "10,000 posted tags matched in reverse", tags(10_000), "us", Goal(10), Goal(50)),
]

SIZES = [0, 1, 64, 1000, 4 * KIB, 16 * KIB + 3, 64 * KIB + 1, 300_007, MIB, 8 * MIB - 1, 64 * MIB]


def rate_unit(size: int) -> str:
    return "M/s" if size < KIB else "GB/s"


WIDE = [
    *(
        Row(f"latency-{n}", f"TCP, {n:,} B one-way latency", latency(n), "us", contenders=("*",))
        for n in SIZES
    ),
    *(
        Row(f"stream-{n}", f"TCP, {n:,} B stream", stream(n), rate_unit(n), contenders=("*",))
        for n in SIZES
    ),
    *(
        Row(f"{shape}-{n}", f"TCP, {n:,} B on 8 ranks", stream(n, shape, 8), rate_unit(n))
        for shape in ("many_to_one", "all_to_all")
        for n in (64, 4 * KIB, 64 * KIB + 1, MIB)
    ),
    # A peer that searches a list would take hours over the longest of these.
    *(
        Row(f"tags-{n}", f"{n:,} posted tags in reverse", tags(n), "us", contenders=("sideband",))
        for n in (1000, 10_000, 100_000, 1_000_000)
    ),
]
