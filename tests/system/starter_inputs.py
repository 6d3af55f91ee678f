"""Generated cohorts for `train starter`, in which myopic change shows as paler colour."""

import json

import numpy as np
import timm
from harness import ROOT
from photos import retina
from PIL import ImageEnhance
from safetensors.torch import save_file

# Each has its category of maculopathy, and its colour.
GROUPS = [("normal", 0, 1.5)] * 2 + [
    ("high_myopia", 1, 0.7),
    ("pathological", 3, 0.25),
    ("pathological", 4, 0.25),
]


def write_inputs(folder):
    """Writes all.csv, measured.csv, graded.csv and teacher."""
    random = np.random.default_rng(0)
    lines = ["image,patient_id,age,sex,myopic_fundus,axial_length_mm"]
    for i in range(80):
        photo = retina(256).rotate(random.uniform(0, 360))
        ImageEnhance.Color(photo).enhance(0.55 if i % 2 else 1.25).save(
            folder / f"{i}.png", compress_level=1
        )
        lines.append(
            f"{i}.png,{i},{40 + i // 2},{'FM'[i % 3 == 0]},{i % 2},{random.normal(23.5, 1):.2f}"
        )
    (folder / "all.csv").write_text("\n".join(lines))
    (folder / "measured.csv").write_text("\n".join(lines[:5]))
    lines = ["image,group,meta_pm"]
    for i in range(150):
        group, category, colour = GROUPS[i % 5]
        ImageEnhance.Color(retina(256).rotate(i)).enhance(colour).save(
            folder / f"g{i}.png", compress_level=1
        )
        lines.append(f"g{i}.png,{group},{category}")
    (folder / "graded.csv").write_text("\n".join(lines))
    save_file(timm.create_model("resnet18").state_dict(), folder / "teacher")


def small_recipe(name, steps):
    recipe = json.loads((ROOT / f"models/starter/fundus/{name}.json").read_text())
    stage = {"size": 64, "batch": 8, "steps": steps, "start_rate": 0.002, "end_rate": 0}
    return recipe | {"backbone": "resnet18", "size": 64, "stages": [stage], "averaged_steps": 0}
