"""Draws latency and throughput against message size."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure  # type: ignore[import]

from results import Result, Spread
from rows import GIB, KIB, MIB, TRANSPORTS

AXES = {"latency": "One-way latency, µs", "stream": "Throughput, GB/s"}
STYLES = {
    "sideband": ("Sideband", "#d55e00", "o-"),
    "openmpi": ("Open MPI", "#0072b2", "s-"),
    "mpich": ("MPICH", "#009e73", "^-"),
    "zeromq": ("ZeroMQ", "#cc79a7", "v-"),
    "floor": ("Floor", "#777777", ":"),
}
TICKS = {0: "0", 32: "32 B", KIB: "1 KiB", 32 * KIB: "32 KiB", MIB: "1 MiB", GIB: "1 GiB"}


def curves(results: list[Result], kind: str, transport: str) -> dict[str, dict[int, Spread]]:
    found: dict[str, dict[int, Spread]] = defaultdict(dict)
    for result in results:
        size = result.row.workload.size
        if result.row.name != f"{kind}-{transport}-{size}" or (kind, size) == ("stream", 0):
            continue
        for contender, costs in result.timings.items():
            figures = [cost * 1e6 if kind == "latency" else size / cost / 1e9 for cost in costs]
            if contender.name in STYLES:
                found[contender.name][size] = Spread.of(figures)
    return found


def draw(results: list[Result], folder: Path) -> Iterator[Path]:
    """A chart for each transport that has curves. Shading runs from the lowest to the highest."""
    for transport, title in TRANSPORTS.items():
        drawn = {kind: found for kind in AXES if (found := curves(results, kind, transport))}
        if not drawn:
            continue
        figure = Figure(figsize=(5.5 * len(drawn), 4), layout="constrained")
        for axes, kind in zip(figure.subplots(1, len(drawn), squeeze=False)[0], drawn):
            for name, points in drawn[kind].items():
                label, colour, line = STYLES[name]
                sizes, spreads = list(points), points.values()
                axes.plot(sizes, [each.median for each in spreads], line, color=colour, label=label)
                lows, highs = [each.low for each in spreads], [each.high for each in spreads]
                axes.fill_between(sizes, lows, highs, color=colour, alpha=0.15, linewidth=0)
            axes.set_xscale("symlog", base=2, linthresh=16)
            axes.set_yscale("log" if kind == "latency" else "linear")
            ticks = [size for size in TICKS if size or kind == "latency"]
            axes.set_xticks(ticks, [TICKS[size] for size in ticks])
            axes.set(title=f"{title}: {kind}", xlabel="Message size", ylabel=AXES[kind])
            axes.set_xlim(left=ticks[0])
            axes.grid(alpha=0.3)
            axes.legend()
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{transport}.png"
        figure.savefig(path, dpi=100)
        yield path
