"""The built program on a GPU. A bare CUDA host runs this file alone, without conftest.py."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import OCULAX, run, run_json, serve
from PIL import Image

PATIENT = ("--age=60", "--sex=F")
ENGINES = {"auto": "torchscript fp16", "cuda": "cuda fp16"}


@pytest.fixture(scope="module")
def photos():
    if "OCULAX_DATA" not in os.environ:
        pytest.skip("OCULAX_DATA is not set")
    return sorted(Path(os.environ["OCULAX_DATA"], "papila/photos").iterdir())[:8]


@pytest.fixture(scope="module")
def on_cpu(photos):
    """The lengths in fp32, once a GPU is known to be there."""
    if not Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has no GPU")
    library = OCULAX.parents[1] / "lib/liboculax_torch.so"
    if "libtorch_cuda" not in subprocess.check_output(["ldd", library], text=True):
        pytest.skip("this is a CPU build")
    return lengths(photos, "--device=cpu", "--precision=full", device="cpu")


def lengths(photos, *options, device="cuda"):
    replies = run_json("predict", *photos, *PATIENT, *options)
    assert [reply["device"] for reply in replies] == [device] * len(photos)
    return [reply["axial_length_mm"] for reply in replies]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_server_agrees_with_the_cpu_while_it_draws_heatmaps(photos, on_cpu, engine, tmp_path):
    with serve(f"--engine={engine}", "--precision=full") as server, ThreadPoolExecutor() as pool:
        assert f"with the engine {ENGINES[engine]}" in server.log.read_text()
        remote = ("--server", server.address)
        heatmaps = pool.submit(lengths, photos[:2], *remote, "--heatmap", tmp_path, "--steps=512")
        for count in (1, 2, len(photos)):
            assert lengths(photos[:count], *remote) == pytest.approx(on_cpu[:count], abs=0.02)
        assert heatmaps.result() == pytest.approx(on_cpu[:2], abs=0.02)
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_nvjpeg_keeps_the_estimates_and_the_refusals(photos, on_cpu, tmp_path):
    half = tmp_path / "half.jpg"
    half.write_bytes(photos[0].read_bytes()[: photos[0].stat().st_size // 2] + b"\xff\xd9")
    *whole, cut = run_json("predict", *photos, half, *PATIENT, "--engine=cuda", expect=3)
    assert [reply["axial_length_mm"] for reply in whole] == pytest.approx(on_cpu, abs=0.1)
    assert "TRUNCATED" in cut["refusal"]["reason"]


@pytest.mark.usefixtures("on_cpu")
def test_a_model_trained_on_the_gpu_runs_on_both_devices(photos, tmp_path):
    small = [Image.open(photo).reduce(6) for photo in photos]
    rows = ["image,patient_id,age,sex,axial_length_mm"]
    for i in range(120):  # Each a little turned, since a cohort may not repeat a photo.
        small[i % len(small)].rotate(i / 20).save(tmp_path / f"{i}.jpg", quality=95)
        rows.append(f"{i}.jpg,p{i},{40 + i % 37},{'FM'[i % 2]},{22 + i % 13 / 4}")
    (tmp_path / "cohort.csv").write_text("\n".join(rows))
    model = tmp_path / "model.pt"
    recipe = ("--backbone=resnet18", "--size=64", "--epochs=1", "--init=none", "--device=cuda")
    run("train", "fundus", "--cohort", tmp_path / "cohort.csv", "--out", model, *recipe)
    exact = ("--model", model, "--precision=full")
    expected = lengths(photos, *exact, "--device=cpu", device="cpu")
    assert lengths(photos, *exact, "--engine=cuda") == pytest.approx(expected, abs=0.02)
