"""`oculax train fundus`: its cohort checks, recipes and initial weights, and what it writes."""

import functools
import hashlib
import os
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler

import drawn_fundi
import numpy as np
import pandas as pd
import pytest
import requests
import timm
import torch
from fundus_cohorts import QUICK, TINY, card_of, report_of, train, variant_of
from harness import OCULAX, run, run_json, serve
from photos import fundus, predict, reason_for, retina
from PIL import Image
from safetensors.torch import load_file, save, save_file
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from torch_model import Regressor


def test_the_default_recipe_finds_the_planted_length(trained):
    table, model = trained
    report, lines = report_of(model)
    test = lines[lines.part == "test"]
    assert report["accuracy"]["model"]["mae"] < report["accuracy"]["baseline"]["mae"] / 2
    for key, metric in {
        "mae": mean_absolute_error,
        "rmse": root_mean_squared_error,
        "r2": r2_score,
    }.items():
        assert report["accuracy"]["model"][key] == pytest.approx(
            metric(test.measured, test.estimate), abs=1e-3
        )
    covered = test.measured.between(test.interval_low, test.interval_high).mean()
    assert report["accuracy"]["coverage_95"] == pytest.approx(covered, abs=1e-3)
    assert covered > 0.85
    assert lines.groupby(pd.read_csv(table).patient_id).part.nunique().max() == 1
    assert not model.with_suffix(".pt.checkpoint").exists()


def test_the_served_model_is_the_one_in_the_report(trained):
    table, model = trained
    _, lines = report_of(model)
    tested = variant_of(table, pd.read_csv(table)[lines.part == "test"], "tested")
    replies = run_json("predict", "--cohort", tested, "--model", model, "--precision=full")
    expected = lines[lines.part == "test"]
    assert [r["axial_length_mm"] for r in replies] == pytest.approx(
        list(expected.estimate), abs=1e-3
    )
    assert [r["interval_low_mm"] for r in replies] == pytest.approx(
        list(expected.interval_low), abs=1e-3
    )
    assert replies[0]["model"]["validated"]
    assert replies[0]["model"]["evidence"].startswith("Drawn eyes. Trained on 520 photos")
    card = card_of(model)
    assert card["training"]["photos_by_camera"] == {"Camera A": 400, "Camera B": 400}
    assert card["shortcuts"]["all_photos"]["photos"] == 150


def test_heatmaps_concentrate_on_the_planted_region(trained, tmp_path):
    table, model = trained
    rows = pd.read_csv(table)[:10]
    options = ("--model", model, "--heatmap", tmp_path, "--baseline=blurred")
    replies = run_json("predict", "--cohort", variant_of(table, rows, "ten"), *options)
    shares = [
        drawn_fundi.share_on_disc(r["heatmap"]["map_mm"], row)
        for r, row in zip(replies, rows.itertuples(), strict=True)
    ]
    assert np.mean(shares) > 0.4  # It covers 12% of the field.


def test_the_report_has_its_parts_and_names_no_patient(trained):
    html = trained[1].with_suffix(".report.html").read_text()
    for part in ("Predicted against measured", "Bland-Altman", "Learning curves", "Camera B"):
        assert part in html
    assert html.count("data:image/png;base64,") == 6
    assert ".jpg" not in html


def test_a_measured_length_is_checked_only_by_a_validated_model(trained, starter_server):
    table, model = trained
    photo = table.with_name("0OD.jpg").read_bytes()
    with serve("--model", model) as server:
        plain = predict(server, photo)
        assert not plain.discordance
        for measured, verdict in [
            (plain.interval_high_mm - 0.01, "AGREES"),
            (plain.interval_high_mm + 0.01, "MEASURED_LONGER"),
            (plain.interval_low_mm - 0.01, "MEASURED_SHORTER"),
        ]:
            reply = predict(server, photo, measured_length_mm=measured)
            assert fundus.Estimate.Discordance.Name(reply.discordance) == verdict
            assert reply.axial_length_mm == plain.axial_length_mm
        assert reason_for(predict, server, photo, measured_length_mm=2.4) == "INVALID_INPUT"
    reply = predict(starter_server, retina(400), measured_length_mm=35)
    assert reply.discordance == fundus.Estimate.NEEDS_VALIDATED_MODEL


def test_a_validation_does_not_pass_to_other_weights(trained, tmp_path):
    files = ("--weights", tmp_path / "weights", "--card", tmp_path / "card.json")
    run("model", "export", trained[1], *files)
    run("model", "import", *files, "--out", tmp_path / "same.pt")
    assert card_of(tmp_path / "same.pt")["validation"]["validated"]
    weights = load_file(tmp_path / "weights")
    save_file(weights | {"head.fc.bias": weights["head.fc.bias"] + 1}, tmp_path / "weights")
    run("model", "import", *files, "--out", tmp_path / "other.pt")
    assert "validation" not in card_of(tmp_path / "other.pt")


def test_shuffled_labels_give_no_validated_model(trained, tmp_path):
    rows = pd.read_csv(trained[0])
    rows["axial_length_mm"] = rows.axial_length_mm.sample(frac=1, random_state=0).values
    report, _ = train(variant_of(trained[0], rows, "shuffled"), tmp_path / "m.pt", *QUICK)
    assert report["accuracy"]["model"]["mae"] > 0.97 * report["accuracy"]["baseline"]["mae"]
    assert "NOT validated" in card_of(tmp_path / "m.pt")["evidence"]


def test_every_bad_row_is_reported_at_once(drawn, tmp_path):
    rows = pd.read_csv(drawn, dtype=str)
    Image.new("RGB", (300, 300), "white").save(drawn.with_name("white.png"))
    Image.open(drawn.with_name("10OD.jpg")).save(drawn.with_name("copy.png"))
    rows.loc[0, "image"] = "absent.jpg"
    rows.loc[2, "image"] = "white.png"
    rows.loc[4, "axial_length_mm"] = "2.35"
    rows.loc[6, "image"] = "copy.png"
    rows.loc[9, "sex"] = "FM"[rows.sex[8] == "F"]
    rows.loc[10, "age"] = "old"
    rows.loc[12, "axial_length_mm"] = None
    rows.loc[len(rows)] = rows.loc[30]
    table, out = variant_of(drawn, rows, "bad"), tmp_path / "m.pt"
    message = run("train", "fundus", "--cohort", table, "--out", out, *QUICK, expect=3).stderr
    for line in (
        "because of 7 of its 261 rows",
        "row 2: Cannot read",
        "row 4: The photo is blank",
        "row 6: axial_length_mm",
        "row 8: The same photo is in row 22, under another patient",
        "row 22: The same photo is in row 8",
        "row 11: The same patient has the other sex",
        "row 12: age must be a number",
    ):
        assert line in message
    assert not out.exists()
    train(table, out, *QUICK, "--skip-bad-rows")
    assert [step["rows"] for step in card_of(out)["training"]["exclusions"]] == [261, 254, 253, 252]


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_killed_run_resumes_to_the_same_model(drawn, tmp_path, recipe):
    options = (*TINY, "--init=none", "--epochs=2", "--batch=32", "--name=m", f"--recipe={recipe}")
    whole, _ = train(drawn, tmp_path / "whole.pt", *options)
    out, checkpoint = tmp_path / "resumed.pt", tmp_path / "resumed.pt.checkpoint"
    command = ["train", "fundus", "--cohort", drawn, "--out", out, *options]
    with subprocess.Popen([OCULAX, *command, "--checkpoint-seconds=0"]) as first:
        saves = set()
        while first.poll() is None and len(saves) < 6:  # Into the second epoch.
            if checkpoint.exists():
                saves.add(checkpoint.stat().st_mtime_ns)
            time.sleep(0.01)
        first.kill()
    assert not out.exists()
    assert "other photos or settings" in run(*command, "--rate=0.01", expect=1).stderr
    resumed, _ = train(drawn, out, *options)
    assert out.read_bytes() == (tmp_path / "whole.pt").read_bytes()
    assert resumed["curves"] == whole["curves"]


@pytest.fixture(scope="module")
def exact(drawn):
    """Photos that the paper's crop takes to 64 pixels by exact means, and those inputs."""
    rows, crops = pd.read_csv(drawn)[:200:2].reset_index(drop=True), []
    for name in rows.image:
        photo = Image.open(drawn.with_name(name)).resize((285, 285), Image.BICUBIC)
        photo.save(drawn.with_name(f"{name}.png"))
        crop = np.array(photo)[14:270, 14:270].reshape(64, 4, 64, 4, 3).mean((1, 3))
        crops.append(np.floor(crop + 0.5) / 255)
    images = (np.array(crops) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    rows["image"] += ".png"
    return variant_of(drawn, rows, "exact"), torch.tensor(images).float().permute(0, 3, 1, 2)


def test_the_quick_recipe_reads_resnets_third_stage_as_timm_does(drawn, tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("resnet18", zero_init_last=False).eval()
    save_file(network.state_dict(), tmp_path / "init")
    train(drawn, tmp_path / "m.pt", *TINY, "--recipe=quick", "--init", tmp_path / "init")
    assert card_of(tmp_path / "m.pt")["backbone"] == "resnet18-layer3"
    images = torch.randn(2, 3, 64, 64)
    (expected,) = network.forward_intermediates(images, indices=[3], intermediates_only=True)
    features = torch.jit.load(tmp_path / "m.pt").features(images)
    torch.testing.assert_close(features, expected.mean((2, 3)), rtol=1e-4, atol=1e-4)


def test_the_papers_recipe_takes_pytorchs_nadam_steps(exact, tmp_path):
    """With one batch an epoch, through both of the schedule's first falls in the rate."""
    table, images = exact
    torch.manual_seed(0)
    network = Regressor("resnet18")
    save_file(network.backbone.state_dict(), tmp_path / "init")
    options = (
        "--recipe=paper",
        "--init",
        tmp_path / "init",
        "--batch=1024",
        "--epochs=22",
        "--rate=1e-4",
    )
    report, lines = train(table, tmp_path / "m.pt", *TINY, *options)

    chosen = (lines.part == "training").values
    rows = pd.read_csv(table)[chosen]
    age, length = ((c - c.mean()) / c.std() for c in (rows.age, rows.axial_length_mm))
    covariates = torch.tensor(np.column_stack([age, rows.sex == "M"])).float()
    torch.nn.init.zeros_(network.head["fc"].weight)
    torch.nn.init.zeros_(network.head["fc"].bias)
    optimiser = torch.optim.NAdam(network.parameters())
    losses = []
    for rate in [1] * 10 + [0.5] * 10 + [0.45] * 2:
        optimiser.param_groups[0]["lr"] = 1e-4 * rate
        optimiser.zero_grad()
        loss = (
            (network(images[chosen], covariates) - torch.tensor(length.values))
            .square()
            .mean()
            .sqrt()
        )
        loss.backward()
        optimiser.step()
        losses.append(loss.item() * rows.axial_length_mm.std())
    assert losses[-1] < 0.95 * losses[0]
    assert [y for _, y in report["curves"]["Training"]] == pytest.approx(losses, rel=2e-3)
    assert card_of(tmp_path / "m.pt")["input"]["crop"] == "paper"


def test_the_papers_recipe_stops_25_epochs_after_its_best_and_keeps_that(drawn, tmp_path):
    rows = pd.read_csv(drawn)[:200:2]
    rows["axial_length_mm"] = np.random.default_rng(0).normal(24, 1, len(rows))
    table = variant_of(drawn, rows, "noise")
    options = (*TINY, "--recipe=paper", "--init=none", "--batch=1024")
    report, lines = train(table, tmp_path / "long.pt", *options)
    losses = [y for _, y in report["curves"]["Patients left out"]]
    best = int(np.argmin(losses)) + 1
    assert len(losses) == best + 25
    _, shorter = train(table, tmp_path / "short.pt", *options, f"--epochs={best}")
    assert shorter.estimate.equals(lines.estimate)


def test_nothing_fitted_sees_a_test_patient(drawn, tmp_path):
    options = (*TINY, "--init=none", "--epochs=1")
    _, lines = train(drawn, tmp_path / "clean.pt", *options)
    rows = pd.read_csv(drawn)
    rows.loc[lines.part == "test", ["axial_length_mm", "age"]] = [35, 5]
    train(variant_of(drawn, rows, "poisoned"), tmp_path / "poisoned.pt", *options)
    for name in ("clean", "poisoned"):
        run("model", "export", tmp_path / f"{name}.pt", "--weights", tmp_path / name)
    assert (tmp_path / "clean").read_bytes() == (tmp_path / "poisoned").read_bytes()
    clean, poisoned = (card_of(tmp_path / f"{name}.pt") for name in ("clean", "poisoned"))
    assert [clean[key] for key in ("input", "head")] == [poisoned[key] for key in ("input", "head")]
    assert clean["accuracy"] != poisoned["accuracy"]


def test_another_target_is_fitted_without_itself_and_never_served(drawn, tmp_path):
    rows = pd.read_csv(drawn)
    rows["age"] = (10 * rows.axial_length_mm - 180).round().clip(0, 120)
    table = variant_of(drawn, rows.drop(columns="axial_length_mm"), "ages")
    report, _ = train(table, tmp_path / "m.pt", *QUICK, "--target=Age (years)")
    card = card_of(tmp_path / "m.pt")
    assert (card["target"], card["input"]["covariates"], card["format_version"]) == (
        "age",
        ["sex"],
        3,
    )
    assert not card["validation"]["validated"]
    assert report["accuracy"]["model"]["mae"] > 1
    for command in (["serve"], ["predict", "--cohort", table]):
        assert "never served" in run(*command, "--model", tmp_path / "m.pt", expect=1).stderr


def test_patients_of_the_initial_model_only_train(trained, drawn, tmp_path):
    table, model = trained
    old, new = pd.read_csv(table), pd.read_csv(drawn)
    new["image"], new["patient_id"] = (
        [drawn.with_name(name) for name in new.image],
        "N" + new.patient_id,
    )
    both = variant_of(table, pd.concat([old, new]), "both")
    _, lines = train(both, tmp_path / "m.pt", *TINY, "--recipe=quick", "--init", model)
    seen = report_of(model)[1].part != "test"
    assert set(lines.part[: len(old)][seen]) == {"training"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mirror that serves one model whole, one cut short, and no other."""
    body, asked = save(timm.create_model("resnet18").state_dict()), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if not self.path.startswith("/lab/"):
                return self.send_error(403)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body[: len(body) // 2] if "cut" in self.path else body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield asked
        server.shutdown()


def test_weights_are_downloaded_once(hub, drawn, tmp_path):
    for _ in range(2):
        train(drawn, tmp_path / "m.pt", *TINY, "--recipe=quick", "--init=lab/whole")
    assert hub == ["/lab/whole/resolve/main/model.safetensors"]
    assert "from lab/whole" in card_of(tmp_path / "m.pt")["training"]["method"]


@pytest.mark.parametrize(
    ("init", "cause", "wanted"),
    [
        ("lab/cut", "", "model.safetensors from https://huggingface.co/lab/cut"),
        ("{hub}lab/resnet-0123abcd.pth", "SHA-256 0123abcd", "resnet-0123abcd.pth"),
    ],
)
def test_a_failed_download_names_the_file_to_supply(hub, drawn, tmp_path, init, cause, wanted):
    command = ("train", "fundus", "--cohort", drawn, "--out", tmp_path / "m.pt", *TINY)
    message = run(*command, "--init", init.format(hub=os.environ["HF_ENDPOINT"]), expect=1).stderr
    assert all(text in message for text in (cause, wanted, "--init FILE", "--init starter"))
    assert len(hub) == 1
    assert not list(tmp_path.rglob("*.*"))


def test_xceptions_weights_come_from_where_timms_do(hub, drawn, tmp_path, monkeypatch):
    """The mirror stands in as a proxy, and refuses, so nothing leaves this machine."""
    monkeypatch.setenv("https_proxy", os.environ["HF_ENDPOINT"])
    monkeypatch.setenv("no_proxy", "localhost")
    message = run("train", "fundus", "--cohort", drawn, "--out", tmp_path / "m.pt", expect=1).stderr
    assert f"Fetch {timm.get_pretrained_cfg('legacy_xception').url} on" in message


def test_pytorchs_older_files_are_read_without_running_them(drawn, tmp_path):
    theirs = timm.create_model("resnet18").to(memory_format=torch.channels_last).state_dict()
    torch.save(theirs, tmp_path / "saved", _use_new_zipfile_serialization=False)
    name = f"resnet-{hashlib.sha256((tmp_path / 'saved').read_bytes()).hexdigest()[:8]}.pth"
    (tmp_path / "saved").rename(tmp_path / name)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        train(drawn, tmp_path / "m.pt", *TINY, "--recipe=quick", "--init", url)
    run("model", "export", tmp_path / "m.pt", "--weights", tmp_path / "ours")
    ours = load_file(tmp_path / "ours")
    assert all(ours[key].equal(theirs[key]) for key in ours if not key.startswith("head."))

    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(
        {"conv1.weight": Code()}, tmp_path / "code.pth", _use_new_zipfile_serialization=False
    )
    command = ("train", "fundus", "--cohort", drawn, "--out", tmp_path / "n.pt", *TINY)
    assert "only tensors" in run(*command, "--init", tmp_path / "code.pth", expect=1).stderr
    assert not (tmp_path / "ran").exists()


def test_timms_xception_and_the_starter_are_initial_weights(drawn, tmp_path):
    theirs = timm.create_model("legacy_xception").state_dict()
    save_file(theirs, tmp_path / "theirs")
    options = ("--recipe=quick", "--size=64", "--device=cpu", "--no-screen")
    train(drawn, tmp_path / "m.pt", *options, "--init", tmp_path / "theirs")
    run("model", "export", tmp_path / "m.pt", "--weights", tmp_path / "ours")
    ours = load_file(tmp_path / "ours")
    assert all(ours[name].equal(theirs[name]) for name in ours if not name.startswith("head."))
    train(drawn, tmp_path / "m.pt", *options, "--init=starter")
    wrong = (
        "train",
        "fundus",
        "--cohort",
        drawn,
        "--out",
        tmp_path / "m.pt",
        *TINY,
        "--init=starter",
    )
    assert "not those of resnet18" in run(*wrong, expect=1).stderr


def test_real_imagenet_weights_fit_real_ages(data, tmp_path):
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    try:
        requests.head(
            f"{endpoint}/timm/resnet18.a1_in1k/resolve/main/config.json", timeout=20
        ).raise_for_status()
    except requests.RequestException:
        pytest.skip("the model hub cannot be reached")
    options = (
        "--backbone=resnet18",
        "--recipe=quick",
        "--target=age",
        "--size=128",
        "--skip-bad-rows",
    )
    report, _ = train(data / "odir/cohort.csv", tmp_path / "m.pt", *options)
    assert report["accuracy"]["gain_95_by_patient"][0] > 0


def test_papila_becomes_a_cohort(data, tmp_path):
    shutil.copytree(
        data / "papila/sheets", tmp_path / "PapilaDB/ClinicalData", copy_function=shutil.copyfile
    )
    (tmp_path / "PapilaDB/FundusImages").mkdir()
    biometry = pd.read_csv(data / "papila/biometry.csv", dtype={"patient_id": str})
    for row in biometry.itertuples():
        (tmp_path / f"PapilaDB/FundusImages/RET{row.patient_id}{row.eye}.jpg").touch()
    run("cohort", "papila", tmp_path / "PapilaDB", "--out", tmp_path / "out/papila.csv")
    made = pd.read_csv(tmp_path / "out/papila.csv", dtype={"patient_id": str})
    columns = ["patient_id", "eye", "age", "sex", "axial_length_mm"]
    pd.testing.assert_frame_equal(made[columns], biometry[columns])
    assert all((tmp_path / "out" / image).exists() for image in made.image)
    assert (
        "holds no patient_data_od"
        in run("cohort", "papila", tmp_path / "out", "--out", tmp_path / "x", expect=3).stderr
    )
