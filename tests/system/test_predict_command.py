import shutil

import pytest
from harness import run, run_json
from photos import RETINA, retina
from PIL import Image

PATIENT = ("--age", "54", "--sex", "f")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos/later").mkdir(parents=True)
    retina(400).save(tmp_path / "photos/a.PNG")
    (tmp_path / "photos/b.jpg").write_bytes(RETINA.read_bytes()[:9000])
    retina(500).save(tmp_path / "photos/later/a.jpeg")
    (tmp_path / "photos/notes.txt").write_text("not a photo")
    (tmp_path / "photos/._a.jpg").write_text("a macOS resource fork")
    return tmp_path / "photos"


def test_text_output_has_the_estimate_and_the_evidence():
    out = run("predict", RETINA, *PATIENT).stdout
    assert "mm (95% interval" in out
    assert "Not for patient care" in out


def test_a_folder_gives_the_same_lines_in_process_and_from_a_server(folder, small, small_server):
    lines = run_json("predict", folder, *PATIENT, "--model", small[1], expect=3)
    assert [line["id"].removeprefix(f"{folder}/") for line in lines] == [
        "a.PNG",
        "b.jpg",
        "later/a.jpeg",
    ]
    assert lines[1]["refusal"]["reason"] == "TRUNCATED"
    assert "axial_length_mm" not in lines[1]
    remote = run_json("predict", folder, *PATIENT, "--server", small_server.address, expect=3)
    for here, there in zip(lines, remote, strict=True):
        assert here.keys() == there.keys()
        assert here.get("axial_length_mm", 0) == pytest.approx(
            there.get("axial_length_mm", 0), abs=1e-4
        )


def test_heatmaps_of_photos_with_one_name_do_not_overwrite_each_other(folder, small_server):
    out = folder.parent / "maps"
    run(
        "predict",
        folder,
        *PATIENT,
        "--server",
        small_server.address,
        "--heatmap",
        out,
        "--steps=2",
        expect=3,
    )
    sizes = {path.name: Image.open(path).size for path in out.iterdir()}
    assert sizes == {"a.heatmap.png": (400, 400), "a-2.heatmap.png": (500, 500)}


def test_a_heatmap_never_overwrites_its_photo(tmp_path, small_server):
    photo = shutil.copy(RETINA, tmp_path)
    run("predict", photo, *PATIENT, "--server", small_server.address, "--heatmap", photo, expect=2)
    assert (tmp_path / "retina.jpg").read_bytes() == RETINA.read_bytes()


def test_a_cohort_gives_each_photo_its_patient(folder, small_server):
    table = folder.parent / "cohort.csv"
    table.write_text(
        "Image;Age;Gender;Eye\nphotos\\a.PNG;50,0;Female;R\nphotos/a.PNG;60;M;left\n"
        "photos/a.PNG;;M;OD\nphotos/a.PNG;old;M;OD\nphotos/gone.jpg;60;M;OD\n"
    )
    lines = run_json("predict", "--cohort", table, "--server", small_server.address, expect=1)
    assert lines[1]["axial_length_mm"] - lines[0]["axial_length_mm"] == pytest.approx(0.3, abs=1e-3)
    assert [line["eye"] for line in lines[:2]] == ["EYE_OD", "EYE_OS"]
    assert [line["refusal"]["reason"] for line in lines[2:]] == [
        "MISSING_INPUT",
        "INVALID_INPUT",
        "FAILED",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        (RETINA, "--sex", "1"),
        (RETINA, "--age", "old"),
        (RETINA, "--server", "x", "--device", "cpu"),
    ],
)
def test_wrong_calls_exit_with_2(arguments):
    assert run("predict", *arguments, expect=2).stderr


def test_an_absent_server_fails(tmp_path):
    result = run("predict", RETINA, *PATIENT, "--server", f"unix:{tmp_path}/none", expect=1)
    assert "cannot be reached" in result.stderr


@pytest.mark.parametrize("work", ["predict", "heatmap", "network", "prepare"])
def test_bench_times_each_kind_of_work(small, work):
    [figures] = run_json(
        "bench", RETINA, "--model", small[1], "--work", work, "--seconds", 0, "--steps", 2
    )
    assert figures["calls"] == 1
    assert figures["median_ms"] > 0
