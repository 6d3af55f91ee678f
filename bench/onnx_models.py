"""Times wrapped ONNX models beside a Python script: python bench/onnx_models.py PHOTO_FOLDER

The networks have random weights, which changes no time.
"""

import io
import json
import sys
import tempfile
from pathlib import Path

import fundus_peers as peers
import numpy as np
import timm
import torch
from comparison import print_comparison, print_heading, processor, race, timed
from fundus import ours
from harness import run, serve
from PIL import Image

SIZE = 224
CARD = {
    "format_version": 3,
    "name": "timed",
    "evidence": "Random weights.",
    "backbone": "foreign",
    "input": {
        "size": SIZE,
        "crop": "whole",
        "pixel_mean": [0.5] * 3,
        "pixel_sd": [0.5] * 3,
        "covariates": [],
    },
    "age_range_years": [40, 90],
    "head": {"kind": "linear", "residual_quantiles_mm": [[0.025, -2], [0.975, 2]]},
}


def export(name: str, path: Path) -> None:
    network = timm.create_model(name, num_classes=1).eval()
    torch.nn.init.constant_(network.get_classifier().bias, 24)
    torch.onnx.export(network, (torch.zeros(1, 3, SIZE, SIZE),), path, verbose=False)


def time_model(name: str, theirs: Path, size: str, folder: Path) -> None:
    network = peers.onnx_runtime(theirs, peers.CORES)
    photos = [path.read_bytes() for path in sorted(folder.glob("*.jpg"))]

    def script(i: int, reduced: bool) -> object:
        image = Image.open(io.BytesIO(photos[i % len(photos)]))
        if reduced:
            image.draft("RGB", (420, 420))
        pixels = np.asarray(image.resize((SIZE, SIZE), Image.BILINEAR), np.float32)
        return network(pixels.transpose(2, 0, 1)[None] / 127.5 - 1)

    for reduced, options in ((False, ()), (True, ("--photos", folder))):
        files = ("--card", theirs.with_name("card.json"), "--out", theirs.with_name("served.onnx"))
        verdict = run("model", "wrap", theirs, *files, *options, "--overwrite").stdout
        if reduced and "off" in verdict:
            continue
        with serve("--model", files[-1]) as server:
            contenders = {
                "ours": ours(folder, "--server", server.address),
                "Pillow + ONNX Runtime": timed(lambda i, reduced=reduced: script(i, reduced)),  # type: ignore[misc]
            }
            work = f"{name}, {size}{', decoded at reduced scale' if reduced else ''}"
            print_comparison(work, race(contenders, 3), "ours", list(contenders)[1:])


def main() -> None:
    print(processor())
    print_heading("work", "oculax", "peers", "ratio")
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        (work / "card.json").write_text(json.dumps(CARD))
        (work / "small").mkdir()
        for path in Path(sys.argv[1]).glob("*.jpg"):
            Image.open(path).reduce(4).save(work / "small" / path.name, quality=92)
        for name in ("efficientnet_b0", "convnext_tiny", "vit_small_patch16_224"):
            export(name, work / "theirs.onnx")
            time_model(name, work / "theirs.onnx", "5 MP", Path(sys.argv[1]))
            time_model(name, work / "theirs.onnx", "0.3 MP", work / "small")


if __name__ == "__main__":
    main()
