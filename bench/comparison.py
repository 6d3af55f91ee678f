"""Timing contenders in turn, and printing the results as Markdown."""

import re
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

# Runs for a while, and returns its median in milliseconds.
Contender = Callable[[], float]


def timed(
    call: Callable[[int], object], seconds: float = 1, warm_up: bool = True, idle: float = 0
) -> Contender:
    """`call` gets rising numbers, by which it rotates its inputs. It rests `idle` before each."""

    def contender() -> float:
        if warm_up:
            call(0)
        times: list[float] = []
        while not times or sum(times) + idle * len(times) < seconds:
            time.sleep(idle)
            start = time.perf_counter()
            call(len(times) + 1)
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    return contender


def race(contenders: dict[str, Contender], rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            time.sleep(0.3)  # Lets the last one's threads stop spinning.
            times[name].append(contender())
    return {name: statistics.median(values) for name, values in times.items()}


def milliseconds(value: float) -> str:
    return f"{value / 1000:.2f} s" if value >= 1000 else f"{value:.3g} ms"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_comparison(work: str, times: dict[str, float], ours: str, peers: Sequence[str]) -> None:
    best = min(peers, key=lambda name: times[name])
    listed = "; ".join(f"{name} {milliseconds(times[name])}" for name in peers)
    print_row(work, milliseconds(times[ours]), listed, f"{times[best] / times[ours]:.2f}x")


def processor() -> str:
    fields = dict(re.findall(r"(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    vnni = "with" if "avx512_vnni" in fields["flags"] else "without"
    return f"{fields['model name']}, family {fields['cpu family']}, {vnni} AVX-512 VNNI"
