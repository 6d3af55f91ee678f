"""A narrower network is used only where it was measured to leave the answer as it was."""

import json

import drawn_fundi
import numpy as np
import pytest
import torch
from harness import ROOT, run, run_json, serve
from photos import RETINA, explain
from scipy.ndimage import gaussian_filter

STARTER = ROOT / "models/starter/fundus"


def shifts(*arguments, engine=()):
    fast, exact = (
        run_json("predict", *arguments, "--age=55", "--sex=F", "--device=cpu", *mode, expect=None)
        for mode in (engine, ["--precision=full"])
    )
    pairs = [(a, b) for a, b in zip(fast, exact, strict=True) if "refusal" not in b]
    return np.array([a["axial_length_mm"] - b["axial_length_mm"] for a, b in pairs])


def expect_within_limits(moved):
    mean, p99 = np.abs(moved).mean(), np.quantile(np.abs(moved), 0.99)
    print(f"{len(moved)} photos: mean {mean:.4f}, p99 {p99:.4f}, bias {moved.mean():.4f}")
    assert 0 < mean <= 0.07
    assert p99 <= 0.35
    assert abs(moved.mean()) < 0.02


def is_compressed(*options):
    with serve("--device=cpu", *options) as server:
        return ", compressed." in server.log.read_text()


def imported(folder, card, *options):
    (folder / "card.json").write_text(json.dumps(card))
    weights = ("--weights", STARTER / "weights.safetensors", "--card", folder / "card.json")
    run("model", "import", *weights, "--out", folder / "m.pt", *options)
    return folder / "m.pt"


def test_the_starter_is_compressed_on_each_engine_unless_told_not_to():
    assert is_compressed()
    assert is_compressed("--engine=torchscript")
    assert not is_compressed("--precision=full")
    assert not is_compressed("--precision=uncompressed")


def test_a_card_cannot_vouch_for_another_compressed_network(tmp_path):
    card = json.loads((STARTER / "card.json").read_text())
    other = bytearray((STARTER / "compressed.safetensors").read_bytes())
    other[len(other) // 2] ^= 1
    (tmp_path / "other").write_bytes(other)
    model = imported(tmp_path, card, "--compressed", tmp_path / "other")
    assert "compression" not in json.loads(run("model", "show", model).stdout)
    assert not is_compressed("--model", model)


def test_import_compresses_within_the_limits_and_keeps_the_full_network(tmp_path):
    """Small drawn photos keep it quick. They test the code, and say nothing of real eyes."""
    card = json.loads((STARTER / "card.json").read_text())
    card["input"] |= {"size": 112, "screen": False}
    seen, unseen = (drawn_fundi.cohort(tmp_path / f"{n}", 32, seed=n).parent for n in (1, 2))
    model = imported(tmp_path, card, "--photos", seen)
    measured = json.loads(run("model", "show", model).stdout)["compression"]
    assert measured["work_share"] < 0.8
    assert measured["all_photos"]["photos"] == 22, (
        "a third of the photos, which it was not fitted on"
    )
    for engine in ([], ["--engine=torchscript"]):
        expect_within_limits(shifts(unseen, "--model", model, engine=engine))
    assert torch.jit.load(model).features(torch.zeros(1, 3, 112, 112)).shape == (1, 2048)


def test_the_starter_holds_on_photos_that_compression_never_saw(data):
    """It was fitted and measured on ODIR's even patients, and every other photo of PALM's."""
    odir = [path for path in sorted(data.glob("odir/photos/*")) if int(path.name.split("_")[0]) % 2]
    palm = sorted(data.glob("palm/photos/*"))[1::2]
    for photos in (odir[::16], palm):
        expect_within_limits(shifts(*photos))


def test_the_starters_heatmap_is_the_full_networks(starter_server):
    def displayed(server):
        signed = np.reshape(explain(server, RETINA.read_bytes()).heatmap.map_mm, (300, 300))
        return np.abs(gaussian_filter(signed, 6)).ravel()

    with serve("--precision=full") as exact:
        correlation = np.corrcoef(displayed(starter_server), displayed(exact))[0, 1]
    print(f"correlation {correlation:.3f}")
    assert correlation == pytest.approx(1, abs=0.05)
