"""The shipped fundus model, and the trainer that made it."""

import csv
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import OCULAX, ROOT, run, run_json
from photos import predict, retina
from scipy import optimize, special, stats
from starter_inputs import small_recipe, write_inputs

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
    line = CARD["age_sex_mm"]
    assert [line["intercept"], *line["per_covariate"]] == pytest.approx(fit, abs=1e-5)


def as_women_of_45(server, *paths, expect=0):
    options = ("--age=45", "--sex=F", "--server", server.address)
    return pd.DataFrame(run_json("predict", *paths, *options, expect=expect))


def test_it_calls_a_myopic_fundus_from_another_camera_long(data, starter_server):
    replies = as_women_of_45(starter_server, data / "cameras", expect=3)
    long_eyes = replies.id[replies.long_eye_probability > 0.5]
    assert [Path(name).name for name in long_eyes] == ["palm_T0001.jpg"]


def test_high_myopia_is_longer_than_another_clinics_eyes(data, starter_server):
    """No fit saw either group."""
    rows = pd.read_csv(data / "palm/cohort.csv").query("group == 'high_myopia'")
    photos = [data / "palm" / name for name in rows.image]
    high = pd.DataFrame(
        run_json("predict", *photos, "--age=45", "--sex=F", "--precision=uncompressed")
    )
    served = as_women_of_45(starter_server, *photos)  # The card's figures are of the full network.
    assert (served.axial_length_mm - high.axial_length_mm).abs().max() <= 0.35
    assert served.axial_length_mm.median() == pytest.approx(23.91, abs=0.05)  # As the manual says.
    scores = CARD["accuracy"]["photos_set_aside_as_women_of_45"]
    stated = scores["palm"]["high"]
    assert high.axial_length_mm.median() == pytest.approx(stated["median_mm"], abs=0.05)
    others = as_women_of_45(starter_server, *sorted((data / "idrid/photos").iterdir())[:60])
    assert 23.0 <= others.axial_length_mm.median() <= 24.1
    assert high.axial_length_mm.median() > scores["odir"]["ordinary"]["median_mm"] + 0.7
    chance = high.long_eye_probability.median()
    assert chance == pytest.approx(stated["median_long_eye_probability"], abs=0.01)
    assert chance > 2 * others.long_eye_probability.median()


def test_two_photos_of_one_eye_agree(data, starter_server):
    rows = pd.read_csv(data / "repeats/cohort.csv")
    photos = (data / "repeats" / name for name in rows.image)
    replies = as_women_of_45(starter_server, *photos, expect=3)
    variances = replies.axial_length_mm.groupby([rows.patient_id, rows.eye]).var()
    assert np.sqrt(2 * variances.mean()) <= 0.25


@pytest.mark.parametrize("patient", [{"age": 25, "sex": "F"}, {"age": 80, "sex": "M"}])
def test_the_estimate_interval_and_chance_are_one_mixtures(starter_server, patient):
    reply = predict(
        starter_server, retina(400), age_years=patient["age"], sex=1 + (patient["sex"] == "M")
    )
    head, coding = CARD["head"], CARD["input"]
    covariates = [
        (patient["age"] - coding["age_mean_years"]) / coding["age_sd_years"],
        patient["sex"] == "M",
    ]

    def line(fit):
        return fit["intercept"] + np.dot(fit["per_covariate"], covariates)

    grades = head["grades"]
    ordinary = head["ordinary_mm"] + np.dot(head["ordinary_mm_per_covariate"], covariates)
    means = np.array([ordinary, *(line(grade["mean_mm"]) for grade in grades)])

    def chances(score):
        return special.softmax([0, *(g["slope"] * score + line(g["log_odds"]) for g in grades)])

    shares = chances(optimize.brentq(lambda s: chances(s) @ means - reply.axial_length_mm, -9, 9))
    levels, residuals = np.transpose(head["residual_quantiles_mm"])

    def below(mm):
        graded = stats.norm.cdf(mm, means[1:], [grade["sd_mm"] for grade in grades])
        return shares @ [np.interp(mm - ordinary, residuals, levels), *graded]

    found = [below(mm) for mm in (reply.interval_low_mm, reply.interval_high_mm, 26)]
    assert found == pytest.approx([0.025, 0.975, 1 - reply.long_eye_probability], abs=1e-5)
    assert reply.age_sex_length_mm == pytest.approx(line(CARD["age_sex_mm"]), abs=1e-5)


@pytest.fixture
def training_arguments(tmp_path):
    write_inputs(tmp_path)
    recipe = small_recipe("recipe", steps=50) | {"myopic_share_of_batch": 0.5}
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


def test_a_graded_recipe_learns_degrees_and_never_fits_high_myopia(training_arguments, tmp_path):
    (tmp_path / "recipe.json").write_text(json.dumps(small_recipe("grading", steps=120)))
    arguments = [word for word in training_arguments if not word.startswith("--cohort")]
    card = json.loads(
        run(*arguments, "--cohort", tmp_path / "graded.csv", "--out", tmp_path / "m.pt").stdout
    )
    [scores] = card["accuracy"]["photos_set_aside_as_women_of_45"].values()
    assert scores["high"]["photos"] == 30
    medians = [scores[group]["median_mm"] for group in ("ordinary", "high", "pathological")]
    assert medians[0] < medians[1] < medians[2]
    assert medians[0] < 24 < 28 < medians[2]


def test_training_learns_and_resumes_exactly_after_a_kill(training_arguments, tmp_path):
    card = json.loads(run(*training_arguments, "--out", tmp_path / "whole.pt").stdout)
    [scores] = card["accuracy"]["photos_set_aside_as_women_of_45"].values()
    [ranking] = scores["pathological"]["above_ordinary_eyes_of"].values()
    assert ranking["auc"] > 0.9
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
    for i in range(10, 20):
        (tmp_path / f"{i}.png").write_bytes((tmp_path / "spare.png").read_bytes())
    assert "other photos or settings" in run(*training_arguments, "--out", out, expect=1).stderr
