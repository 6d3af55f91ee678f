"""Times the fundus model beside its peers: python bench/fundus.py PHOTO_FOLDER"""

import argparse
import contextlib
import io
import statistics
import subprocess
import sys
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

FOLDER = ROOT / "build/bench"
FP32 = ["ONNX Runtime fp32", "OpenVINO fp32"]
INT8 = ["ONNX Runtime int8", "OpenVINO int8"]


def bench(photos: Path, *options: object, seconds: float = 1) -> Any:
    return run_json("bench", photos, "--seconds", seconds, *options)[0]


def ours(photos: Path, *options: object, seconds: float = 1) -> Contender:
    return lambda: float(bench(photos, *options, seconds=seconds)["median_ms"])


def pipeline(network: peers.Network, photos: list[bytes], reduced: bool = False) -> Contender:
    return timed(lambda i: network(peers.prepare(photos[i % len(photos)], reduced)))


def load_peers(images: list[Any]) -> tuple[Any, dict[str, peers.Network]]:
    run("model", "export", "--weights", FOLDER / "weights.safetensors")
    network = peers.load(FOLDER / "weights.safetensors")
    if not (FOLDER / "int8.xml").exists():
        with contextlib.redirect_stdout(sys.stderr):
            peers.convert(network, images[:16], FOLDER)
    return network, {
        FP32[0]: peers.onnx_runtime(FOLDER / "fp32.onnx"),
        FP32[1]: peers.open_vino(FOLDER / "fp32.onnx"),
        INT8[0]: peers.onnx_runtime(FOLDER / "int8.onnx"),
        INT8[1]: peers.open_vino(FOLDER / "int8.xml"),
    }


def time_networks(
    folder: Path, images: list[Any], networks: dict[str, peers.Network], rounds: int
) -> str:
    """Returns the faster int8 peer."""

    def alone(network: peers.Network) -> Contender:
        return timed(lambda i: network(images[i % len(images)]))

    contenders = {name: alone(network) for name, network in networks.items()}
    contenders["full"] = ours(folder, "--work=network", "--precision=full")
    contenders["auto"] = ours(folder, "--work=network")
    times = race(contenders, rounds)
    print_comparison("network, fp32", times, "full", FP32)
    print_comparison("network, reduced precision", times, "auto", INT8)
    return min(INT8, key=lambda name: times[name])


def time_answers(
    folder: Path, server: Server, contenders: dict[str, Contender], rounds: int
) -> None:
    usual = list(contenders)
    with serve("--engine=torchscript") as plain:
        contenders |= {
            "ours": ours(folder, "--server", server.address),
            "plain": ours(folder, "--server", plain.address),
        }
        times = race(contenders, rounds)
    for peer in usual:
        print_comparison("photo to answer over gRPC", times, "ours", [peer])
    print_comparison("the same with `--engine torchscript`", times, "plain", usual[-1:])


def time_heatmaps(
    folder: Path, server: Server, network: Any, photos: list[bytes], rounds: int
) -> None:
    def captum(batch: int | None) -> Contender:
        explain = peers.captum(network, batch)
        return timed(lambda i: explain(peers.prepare(photos[i])), seconds=0, warm_up=False)

    heatmap = ("--server", server.address, "--work=heatmap")
    tuned = {f"Captum in batches of {batch}": captum(batch) for batch in (1, 2)}
    contenders = {
        "50": ours(folder, *heatmap, "--steps=50"),
        "default": ours(folder, *heatmap),
        "Captum's default": captum(None),
    }
    times = race(contenders | tuned, rounds)
    print_comparison("heatmap, 50 steps, with its overlay", times, "50", list(tuned))
    print_comparison("heatmap, default settings", times, "default", ["Captum's default"])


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
    start_up = timed(lambda _: run("predict", photo, "--age=60", "--sex=F"), seconds=3)()
    print(f"\nFrom starting `oculax predict` to its answer: {milliseconds(start_up)}.")
    print(f"The server's peak resident memory: {server.memory_mb('VmHWM'):.0f} MB.")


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
    images = [peers.prepare(photo) for photo in photos]
    network, networks = load_peers(images)
    with serve() as server:
        engine = server.stub("Models").List(wire("models_pb2").ListModelsRequest()).models[0].engine
        size = statistics.mean(map(len, photos)) / 1e6
        print(f"{processor()}, {peers.CORES} cores; engine {engine}.")
        print(f"{len(photos)} photos of {size:.1f} MB.")
        print_heading("work", "oculax", "peers", "ratio")
        int8 = time_networks(folder, images, networks, rounds)
        if only in (None, "answers"):
            usual = {
                f"Pillow + {FP32[0]}": pipeline(networks[FP32[0]], photos),
                f"Pillow at quarter scale + {int8}": pipeline(networks[int8], photos, reduced=True),
                "Pillow + PyTorch eager": pipeline(peers.eager(network), photos),
            }
            time_answers(folder, server, usual, rounds)
        if only in (None, "formats"):
            time_formats(server, photos, f"Pillow, reducing JPEGs, + {int8}", networks[int8])
        if only in (None, "heatmaps"):
            time_heatmaps(folder, server, network, photos, max(1, rounds - 1))
    if only in (None, "load"):
        with serve() as server:
            time_load(folder, server, paths[0])


if __name__ == "__main__":
    main()
