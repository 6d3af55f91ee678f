"""What compression does to harder models than the starter: python bench/compression.py ODIR_TABLE

Neither model estimates a real length. Each is compressed on even patients, and checked on odd ones.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from comparison import print_heading, print_row
from harness import STARTER, run, run_json
from pillow_input import prepare
from safetensors.torch import load_file, save_file

PATIENT = ("--age=55", "--sex=F", "--extrapolate")


def random_head(folder: Path, photos: list[Path]) -> Path:
    """The starter's backbone under a head that weighs all 2,048 features at random: SD 2 mm."""
    files = ("--weights", folder / "weights", "--card", folder / "card.json")
    run("model", "export", *files)
    network = torch.jit.load(STARTER)
    with torch.no_grad():
        images = [torch.from_numpy(prepare(photo.read_bytes())) for photo in photos[:60]]
        features = torch.cat([network.features(image) for image in images])
    weights = load_file(folder / "weights")
    weights["head.norm.running_mean"] = features.mean(0)
    weights["head.norm.running_var"] = features.var(0) + 0.01 * features.var(0).mean()
    weights["head.norm.weight"].fill_(1)
    weights["head.norm.bias"].fill_(0)
    torch.manual_seed(0)
    direction = torch.randn(features.shape[1])
    spread = (features / weights["head.norm.running_var"].sqrt() @ direction).std()
    weights["head.fc.weight"] = torch.cat([2 * direction / spread, torch.zeros(2)])[None]
    weights["head.fc.bias"].fill_(26)
    save_file(weights, folder / "weights")
    card = json.loads((folder / "card.json").read_text())
    card["head"]["kind"] = "linear"
    (folder / "card.json").write_text(json.dumps(card))
    sys.stderr.write(
        run("model", "import", *files, "--out", folder / "m.pt", "--photos", *photos).stderr
    )
    return folder / "m.pt"


def fine_tuned(folder: Path, rows: Any) -> Path:
    """ResNet-18 from ImageNet, trained on the patient's age, scaled to pass for a length."""
    rows = rows.assign(axial_length_mm=24 + (rows.age - 58) / 5, age=55 + rows.patient_id % 3)
    rows.to_csv(folder / "cohort.csv", index=False)
    recipe = ("--backbone=resnet18", "--size=224", "--epochs=3", "--skip-bad-rows")
    trained = run(
        "train", "fundus", "--cohort", folder / "cohort.csv", "--out", folder / "r.pt", *recipe
    )
    sys.stderr.write(trained.stderr)
    return folder / "r.pt"


def report(name: str, model: Path, unseen: list[Path]) -> None:
    fast, exact = (
        pd.DataFrame(run_json("predict", *unseen, *PATIENT, "--model", model, mode, expect=None))
        for mode in ("--precision=auto", "--precision=full")
    )
    moved = (fast.axial_length_mm - exact.axial_length_mm).dropna()
    card = json.loads(run("model", "show", model).stdout)
    narrow = card.get("compression", {"work_share": 1, "heatmap_correlation": "none passed"})
    shifts = (moved.abs().mean(), np.quantile(moved.abs(), 0.99), moved.mean())
    figures = (f"{exact.axial_length_mm.std():.1f}", narrow["work_share"], len(moved))
    print_row(name, *figures, *(f"{mm:.3f}" for mm in shifts), narrow["heatmap_correlation"])


def main() -> None:
    table = Path(sys.argv[1]).resolve()
    rows = pd.read_csv(table).query("age > 20")
    rows["image"] = [table.parent / name for name in rows.image]
    even, odd = (rows[rows.patient_id % 2 == parity] for parity in (0, 1))
    unseen = list(odd.image[::12])
    print_heading("model", "SD", "products", "photos", "mean", "p99", "bias", "heatmap")
    with tempfile.TemporaryDirectory() as name:
        report("random head", random_head(Path(name), list(even.image[::18])), unseen)
        report("fine-tuned ResNet-18", fine_tuned(Path(name), even[::2]), unseen)


if __name__ == "__main__":
    main()
