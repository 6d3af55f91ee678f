"""The shipped fundus model, and the trainer that made it."""

import csv
import json
import subprocess
import time

import numpy as np
import pytest
import timm
from harness import OCULAX, ROOT, run, run_json
from photos import retina
from PIL import ImageEnhance
from safetensors.torch import save_file
from scipy import stats

CARD = json.loads((ROOT / "models/starter/fundus/card.json").read_text())


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_card_states_what_the_server_measures_on_papila(data, starter_server):
    rows = rows_of(data / "papila/cohort.csv")
    replies = run_json(
        "predict", "--cohort", data / "papila/cohort.csv", "--server", starter_server.address
    )
    pairs = [
        (float(row["axial_length_mm"]), reply)
        for row, reply in zip(rows, replies, strict=True)
        if row["axial_length_mm"]
    ]
    covered = sum(r["interval_low_mm"] <= mm <= r["interval_high_mm"] for mm, r in pairs)
    stated = CARD["accuracy"]["length_on_measured_eyes_set_aside"]
    assert len(pairs) == stated["eyes"] == 24
    assert covered == stated["within_95_interval"] >= 22
    assert np.mean([abs(r["axial_length_mm"] - mm) for mm, r in pairs]) == pytest.approx(
        stated["mae_mm"], abs=0.03
    )


def test_the_ordinary_eyes_leave_out_the_patients_with_photos(data):
    tested = {row["patient_id"] for row in rows_of(data / "papila/cohort.csv")}
    rows = [
        r
        for r in rows_of(data / "papila/biometry.csv")
        if r["patient_id"] not in tested and r["axial_length_mm"]
    ]
    age = stats.zscore([float(row["age"]) for row in rows], ddof=1)
    design = np.column_stack([np.ones(len(rows)), age, [row["sex"] == "M" for row in rows]])
    fit = np.linalg.lstsq(design, [float(row["axial_length_mm"]) for row in rows])[0]
    assert [
        CARD["head"]["ordinary_mm"],
        *CARD["head"]["ordinary_mm_per_covariate"],
    ] == pytest.approx(fit, abs=1e-5)


def test_it_calls_a_myopic_fundus_from_another_camera_long(data, starter_server):
    lines = run_json(
        "predict",
        data / "cameras",
        "--age=55",
        "--sex=F",
        "--server",
        starter_server.address,
        expect=3,
    )
    long_eyes = [
        line["id"].split("/")[-1] for line in lines if line.get("long_eye_probability", 0) > 0.5
    ]
    assert long_eyes == ["palm_T0001.jpg"]


@pytest.mark.parametrize(
    "photo", ["cameras/HRF_04_g.jpg", "cameras/palm_T0001.jpg", "papila/photos/RET005OS.jpg"]
)
def test_the_interval_is_the_mixtures(data, starter_server, photo):
    [reply] = run_json(
        "predict", data / photo, "--age=55", "--sex=F", "--server", starter_server.address
    )
    head, p = CARD["head"], reply["long_eye_probability"]
    age = (55 - CARD["input"]["age_mean_years"]) / CARD["input"]["age_sd_years"]
    ordinary = head["ordinary_mm"] + age * head["ordinary_mm_per_covariate"][0]
    levels, residuals = np.transpose(head["residual_quantiles_mm"])
    ends = np.array([reply["interval_low_mm"], reply["interval_high_mm"]])
    below = (1 - p) * np.interp(ends - ordinary, residuals, levels) + p * stats.norm.cdf(
        ends, 28.75, 2.2
    )
    assert below == pytest.approx([0.025, 0.975], abs=1e-5)


@pytest.fixture
def training_arguments(tmp_path):
    """A generated cohort in which the label shows as paler colour."""
    random = np.random.default_rng(0)
    lines = ["image,patient_id,age,sex,myopic_fundus,axial_length_mm"]
    for i in range(80):
        photo = retina(256).rotate(random.uniform(0, 360))
        ImageEnhance.Color(photo).enhance(0.55 if i % 2 else 1.25).save(tmp_path / f"{i}.png")
        lines.append(
            f"{i}.png,{i},{40 + i // 2},{'FM'[i % 3 == 0]},{i % 2},{random.normal(23.5, 1):.2f}"
        )
    (tmp_path / "all.csv").write_text("\n".join(lines))
    (tmp_path / "measured.csv").write_text("\n".join(lines[:5]))
    save_file(timm.create_model("resnet18").state_dict(), tmp_path / "teacher")
    recipe = json.loads((ROOT / "models/starter/fundus/recipe.json").read_text())
    stage = {"size": 64, "batch": 8, "steps": 50, "start_rate": 0.002, "end_rate": 0}
    recipe.update(backbone="resnet18", size=64, stages=[stage], myopic_share_of_batch=0.5)
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    files = {
        "recipe": "recipe.json",
        "cohort": "all.csv",
        "ordinary-eyes": "all.csv",
        "measured": "measured.csv",
        "teacher": "teacher",
    }
    return [
        "train",
        "starter",
        "--device=cpu",
        *(f"--{flag}={tmp_path / name}" for flag, name in files.items()),
    ]


def test_training_learns_and_resumes_exactly_after_a_kill(training_arguments, tmp_path):
    card = json.loads(run(*training_arguments, "--out", tmp_path / "whole.pt").stdout)
    assert card["accuracy"]["myopic_fundus_on_patients_set_aside"]["auc"] > 0.9
    assert card["training"]["ordinary_eyes"] == 76

    out = tmp_path / "resumed.pt"
    with subprocess.Popen(
        [OCULAX, *training_arguments, "--out", out, "--checkpoint-seconds=0"]
    ) as first:
        while first.poll() is None and not (tmp_path / "resumed.pt.checkpoint").exists():
            time.sleep(0.02)
        first.kill()
    assert not out.exists()
    run(*training_arguments, "--out", out)
    assert out.read_bytes() == (tmp_path / "whole.pt").read_bytes()

    retina(256).save(tmp_path / "spare.png")
    for i in range(10):
        (tmp_path / f"{i}.png").write_bytes((tmp_path / "spare.png").read_bytes())
    assert "other photos or settings" in run(*training_arguments, "--out", out, expect=1).stderr
