"""Times the fundus model beside its peers: python bench/fundus.py PHOTO_FOLDER"""

import argparse
import contextlib
import io
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import fundus_peers as peers
from comparison import (
    Contender,
    milliseconds,
    print_comparison,
    print_heading,
    print_row,
    processor,
    race,
    timed,
)
from harness import OCULAX, ROOT, Server, run, run_json, serve, wire
from PIL import Image
from pillow_input import prepare

FOLDER = ROOT / "build/bench"
FP32 = ["ONNX Runtime fp32", "OpenVINO fp32"]
INT8 = ["ONNX Runtime int8", "OpenVINO int8"]
# This variable holds OpenVINO to AVX2. ONNX Runtime has no such setting, and so drops out.
ISA = ["--max-isa=avx2"] if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2" else []
if ISA:
    del FP32[0], INT8[0]
IDLE_SECONDS = 0.3


def bench(photos: Path, *options: object, seconds: float = 1) -> Any:
    return run_json("bench", photos, "--seconds", seconds, *options)[0]


def ours(photos: Path, *options: object, seconds: float = 1) -> Contender:
    return lambda: float(bench(photos, *options, seconds=seconds)["median_ms"])


def pipeline(
    network: peers.Network, photos: list[bytes], reduced: bool = False, idle: float = 0
) -> Contender:
    def answer(i: int) -> object:
        return network(prepare(photos[i % len(photos)], reduced))

    return timed(answer, seconds=3 if idle else 1, idle=idle)


def load_peer(name: str, cores: int = peers.CORES) -> peers.Network:
    runtime = peers.open_vino if name.startswith("OpenVINO") else peers.onnx_runtime
    files = {"ONNX Runtime int8": "int8.onnx", "OpenVINO int8": "int8.xml"}
    return runtime(FOLDER / files.get(name, "fp32.onnx"), cores)


def load_peers(images: list[Any]) -> tuple[Any, dict[str, peers.Network]]:
    run("model", "export", "--weights", FOLDER / "weights.safetensors")
    network = peers.load(FOLDER / "weights.safetensors")
    if not (FOLDER / "int8.xml").exists():
        with contextlib.redirect_stdout(sys.stderr):
            peers.convert(network, images[:16], FOLDER)
    return network, {name: load_peer(name) for name in FP32 + INT8}


def compare_precisions(work: str, times: dict[str, float], rivals: list[str]) -> None:
    print_comparison(work, times, "auto", rivals)
    print_comparison("the same, uncompressed", times, "uncompressed", rivals)


def time_networks(
    folder: Path, images: list[Any], networks: dict[str, peers.Network], rounds: int
) -> str:
    """Returns the faster int8 peer."""

    def alone(network: peers.Network) -> Contender:
        return timed(lambda i: network(images[i % len(images)]))

    contenders = {name: alone(network) for name, network in networks.items()}
    for precision in ("full", "uncompressed", "auto"):
        contenders[precision] = ours(folder, "--work=network", f"--precision={precision}", *ISA)
    times = race(contenders, rounds)
    print_comparison("network, fp32", times, "full", FP32)
    compare_precisions("network, int8", times, INT8)
    return min(INT8, key=lambda name: times[name])


def side_by_side(name: str, photos: list[bytes]) -> Contender:
    """Milliseconds a photo, with a copy of the network on each core, which is its best rate."""
    copies = [load_peer(name, cores=1) for _ in range(peers.CORES)]

    def work(network: peers.Network) -> None:
        for photo in photos:
            network(prepare(photo, reduced=True))

    def contender() -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(len(copies)) as pool:
            list(pool.map(work, copies))
        return 1000 * (time.perf_counter() - start) / (len(copies) * len(photos))

    return contender


def time_answers(
    folder: Path, photos: list[bytes], networks: dict[str, peers.Network], rounds: int
) -> None:
    with serve(*ISA) as auto, serve("--precision=uncompressed", *ISA) as uncompressed:
        servers = {"auto": auto.address, "uncompressed": uncompressed.address}
        for work, idle in (("back to back", 0.0), ("after idle", IDLE_SECONDS)):
            contenders = {name: pipeline(networks[name], photos, True, idle) for name in INT8}
            for name, address in servers.items():
                options = ("--server", address, "--idle-ms", round(1000 * idle))
                contenders[name] = ours(folder, *options, seconds=3 if idle else 1)
            compare_precisions(f"photo to answer, {work}", race(contenders, rounds), INT8)

        def share(address: str) -> Contender:
            options = ("--server", address, "--clients=8")
            return lambda: 1000 / float(bench(folder, *options, seconds=2)["per_second"])

        contenders = {name: side_by_side(name, photos) for name in INT8}
        contenders |= {name: share(address) for name, address in servers.items()}
        compare_precisions("a photo's share, with 8 clients", race(contenders, rounds), INT8)


def time_plain(folder: Path, photos: list[bytes], network: Any, fp32: Any, rounds: int) -> None:
    """Pipelines as they are first written, with the photo decoded whole."""
    contenders = {
        FP32[0]: pipeline(fp32, photos),
        "PyTorch eager": pipeline(peers.eager(network), photos),
        "ours": ours(folder),
    }
    print_comparison(
        "photo to answer, untuned peers",
        race(contenders, rounds),
        "ours",
        FP32[:1] + ["PyTorch eager"],
    )


def time_commands(photo: Path, rounds: int) -> None:
    def command(*words: object) -> Contender:
        line = [str(word) for word in words]
        return timed(lambda _: subprocess.run(line, check=True, capture_output=True))

    predict = (OCULAX, "predict", photo, "--age=60", "--sex=F", "--precision")
    script = (sys.executable, ROOT / "bench/predict_peer.py", FOLDER / "int8.onnx", photo)
    contenders = {name: command(*predict, name) for name in ("auto", "uncompressed")}
    contenders[INT8[0]] = command(*script)
    compare_precisions("one command", race(contenders, rounds), INT8[:1])


def time_heatmaps(
    folder: Path, server: Server, network: Any, photos: list[bytes], rounds: int
) -> None:
    def captum(batch: int | None) -> Contender:
        explain = peers.captum(network, batch)
        return timed(lambda i: explain(prepare(photos[i])), seconds=0, warm_up=False)

    heatmap = ("--server", server.address, "--work=heatmap")
    tuned = {f"Captum in batches of {batch}": captum(batch) for batch in (1, 2)}
    contenders = {
        "auto": ours(folder, *heatmap, "--steps=50"),
        "uncompressed": ours(folder, "--work=heatmap", "--steps=50", "--precision=uncompressed"),
    }
    times = race(contenders | tuned, rounds)
    compare_precisions("heatmap, 50 steps, with its overlay", times, list(tuned))


def time_formats(server: Server, photos: list[bytes], peer: str, network: peers.Network) -> None:
    kinds: dict[str, dict[str, Any]] = {"JPEG": {"quality": 92}, "PNG": {}, "TIFF": {}}
    for megapixels in (0.3, 5, 24):
        for kind, options in kinds.items():
            folder = FOLDER / f"{megapixels}-{kind}"
            folder.mkdir(exist_ok=True)
            for i, photo in enumerate(photos[:2]):
                image = Image.open(io.BytesIO(photo))
                scale = (megapixels * 1e6 / image.width / image.height) ** 0.5
                image = image.resize((round(image.width * scale), round(image.height * scale)))
                if (
                    kind == "TIFF" and megapixels > 20
                ):  # Uncompressed, it would pass the 64 MiB limit.
                    options = {"compression": "tiff_lzw"}
                if not (path := folder / f"{i}.{kind}").exists():
                    image.save(path, kind, **options)
            files = [path.read_bytes() for path in folder.iterdir()]
            times = race(
                {
                    "ours": ours(folder, "--server", server.address),
                    peer: pipeline(network, files, True),
                },
                3,
            )
            print_comparison(f"{megapixels} MP {kind} over gRPC", times, "ours", [peer])


def time_load(folder: Path, server: Server, photo: Path) -> None:
    print_heading("load", "photos a second", "median", "99th percentile")

    def report(name: str, clients: int) -> None:
        figures = bench(folder, "--server", server.address, "--clients", clients, seconds=5)
        print_row(
            name,
            figures["per_second"],
            milliseconds(figures["median_ms"]),
            milliseconds(figures["p99_ms"]),
        )

    for clients in (1, 8, 64):
        report(f"{clients} at once", clients)
    command = [
        str(word)
        for word in (
            OCULAX,
            "bench",
            folder,
            "--server",
            server.address,
            "--work=heatmap",
            "--seconds=6",
        )
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL):
        report("1, while heatmaps run back to back", 1)
    print(f"\nThe server's peak resident memory: {server.memory_mb('VmHWM'):.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="5 MP fundus JPEGs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["answers", "heatmaps", "formats", "load"])
    arguments = parser.parse_args()
    folder, rounds, only = arguments.folder, arguments.rounds, arguments.only
    FOLDER.mkdir(exist_ok=True)
    paths = sorted(folder.glob("*.jpg"))
    photos = [path.read_bytes() for path in paths]
    images = [prepare(photo) for photo in photos]
    network, networks = load_peers(images)
    with serve(*ISA) as server:
        engine = server.stub("Models").List(wire("models_pb2").ListModelsRequest()).models[0].engine
        size = statistics.mean(map(len, photos)) / 1e6
        print(f"{processor()}, {peers.CORES} cores; engine {engine}.")
        print(f"{len(photos)} photos of {size:.1f} MB.")
        print_heading("work", "oculax", "peers", "ratio")
        int8 = time_networks(folder, images, networks, rounds)
        if only in (None, "answers"):
            time_answers(folder, photos, networks, rounds)
        if only in (None, "answers") and not ISA:
            time_plain(folder, photos, network, networks[FP32[0]], rounds)
            time_commands(paths[0], rounds)
        if only in (None, "formats"):
            time_formats(server, photos, f"Pillow, reducing JPEGs, + {int8}", networks[int8])
        if only in (None, "heatmaps"):
            time_heatmaps(folder, server, network, photos, max(1, rounds - 1))
    if only in (None, "load"):
        with serve() as server:
            time_load(folder, server, paths[0])


if __name__ == "__main__":
    main()
