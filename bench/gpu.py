"""Times the CUDA engine beside its peers. scripts/gpu_host runs it."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import gpu_peers as peers
import torch
from comparison import Contender, milliseconds, print_heading, print_row, race, timed
from harness import OCULAX, run, run_json, serve

ROUNDS = 3
SECONDS = 0.5
# One connection cannot carry 2 GB a second, so the load comes from several processes.
CONNECTIONS = 4
CLIENTS = 28
SPEED_UPS = {f"network {peers.BATCH}": 2, "network 1": 1.5, f"heatmap {peers.STEPS}": 2}


class Child:
    """A process that is spoken to in lines."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def read(self) -> str:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise RuntimeError(f"{self.process.args!r} has stopped")
        return line.strip()

    def ask(self, request: str) -> float:
        print(request, file=self.process.stdin, flush=True)
        return float(self.read())

    def contender(self, work: str) -> Contender:
        return lambda: self.ask(f"{work} {SECONDS}")


@contextmanager
def started(*command: object) -> Iterator[Child]:
    pipe = subprocess.PIPE
    with subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield Child(process)
        finally:
            process.kill()


def print_result(work: str, ours: str, theirs: str, ratio: float, goal: str, met: bool) -> None:
    print_row(work, ours, theirs, f"{ratio:.2f}x", goal, "met" if met else "MISSED")


def time_engine(timers: dict[str, Child], work: dict[str, peers.Work]) -> None:
    for name, goal in SPEED_UPS.items():
        contenders = {form: timer.contender(name) for form, timer in timers.items()}
        times = race(contenders | {"peer": timed(work[name], SECONDS)}, ROUNDS)
        for form in timers:
            ratio = times["peer"] / times[form]
            both = milliseconds(times[form]), milliseconds(times["peer"])
            print_result(f"{name}, {form}", *both, ratio, f"{goal}x", ratio >= goal)


def time_servers(folder: Path, addresses: dict[str, str]) -> None:
    def figure(name: str, address: str, clients: int, seconds: float) -> float:
        options = ("--server", address, "--clients", clients, "--seconds", seconds)
        return float(run_json("bench", folder, *options)[0][name])

    def rate(address: str) -> Contender:
        def contender() -> float:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                parts = [address] * CONNECTIONS
                return sum(pool.map(lambda part: figure("per_second", part, CLIENTS, 3), parts))

        return contender

    def latency(address: str) -> Contender:
        return lambda: figure("median_ms", address, 1, SECONDS)

    ours, theirs = race({name: rate(at) for name, at in addresses.items()}, ROUNDS).values()
    met = ours >= max(2400, 1.5 * theirs)
    goal = "1.5x and 2,400"
    print_result("JPEGs a second", f"{ours:.0f}", f"{theirs:.0f}", ours / theirs, goal, met)
    ours, theirs = race({name: latency(at) for name, at in addresses.items()}, ROUNDS).values()
    times = milliseconds(ours), milliseconds(theirs)
    print_result("one JPEG", *times, theirs / ours, "5 ms", ours <= 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="5 MP fundus JPEGs")
    parser.add_argument("--protoset", type=Path, required=True, help="of fundus.proto")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.jpg"))
    weights = OCULAX.parent.parent / "weights.safetensors"
    run("model", "export", "--weights", weights)
    files = ("--weights", weights, "--protoset", arguments.protoset)
    with (
        started(sys.executable, peers.__file__, "serve", *files) as peer_server,
        started(OCULAX.with_name("time_cuda_engine"), *paths) as timer,
        started(OCULAX.with_name("time_cuda_engine"), "--uncompressed", *paths) as full,
        serve("--device=cuda", "--engine=cuda") as server,
    ):
        images = peers.prepared([path.read_bytes() for path in paths])
        work = peers.warmed_work(peers.load(weights), images)
        addresses = {"ours": server.address, "peer": peer_server.read()}
        print_heading(torch.cuda.get_device_name(), "oculax", "peer", "ratio", "goal", "")
        time_engine({"compressed": timer, "uncompressed": full}, work)
        time_servers(arguments.folder, addresses)
        if "CPU" in (log := server.log.read_text()):
            print_row("The server did not stay on the GPU throughout", " ".join(log.split()))


if __name__ == "__main__":
    main()
