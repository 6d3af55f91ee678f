"""`cohort dicom`, and training on DICOM photos."""

import hmac
import io
import stat

import numpy as np
import pandas as pd
import pytest
from archives import DAY, conflicts_in, pairs_in, patients, picture, saved, traps
from drawn_archive import lengths, photo
from harness import run, run_json
from PIL import Image, ImageDraw


def build(folder, out, *options, expect=0):
    return run("cohort", "dicom", folder, "--out", out, *options, expect=expect)


@pytest.fixture(scope="module")
def trapped(tmp_path_factory):
    objects, pairs, conflicts = traps()
    folder = saved(tmp_path_factory.mktemp("TESTNAME"), objects)
    (folder / "notes.txt").write_text("not DICOM")
    (folder / "cut.dcm").write_bytes((folder / objects[0].SOPInstanceUID).read_bytes()[:3000])
    return folder, objects, pairs, conflicts


def test_no_trap_gives_a_wrong_pair_and_each_conflict_is_listed(trapped, tmp_path):
    folder, objects, pairs, conflicts = trapped
    printed = build(folder, tmp_path / "c.csv", "--identified", "--no-screen").stdout
    assert pairs_in(tmp_path / "c.csv") == pairs
    assert conflicts_in(tmp_path / "c.conflicts.csv") == conflicts
    flow = [line.rsplit(None, 3) for line in printed.splitlines() if line[:5] in ("Less:", "Confl")]
    excluded = {step: int(count) for step, count, *_ in flow[:-1]}
    assert excluded["Less: no length is near enough in time"] == 3
    assert excluded["Less: damaged, or in an unsupported form"] == 1
    assert sum(excluded.values()) + len(pairs) == 1 + sum(o.Modality == "OP" for o in objects)


def test_by_default_nothing_written_names_a_patient(trapped, tmp_path, state_folder):
    folder, objects, pairs, _ = trapped
    assert "retina still identifies" in build(folder, tmp_path / "c.csv", "--no-screen").stdout
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    content = b"".join(path.name.encode() + path.read_bytes() for path in written)
    secrets = {"TESTNAME", "NORTH", "repeats", "19600517", "1960-05", DAY, "2023-03"}
    secrets |= {uid for each in objects for uid in (each.SOPInstanceUID, each.StudyInstanceUID)}
    assert [secret for secret in secrets if secret.encode() in content] == []
    key = state_folder / "oculax/hash.key"
    assert {stat.S_IMODE(path.stat().st_mode) for path in [key, *written]} == {0o600}
    plain = hmac.new(key.read_bytes().strip(), b"patient plain", "sha256").hexdigest()[:24]
    found = pairs_in(tmp_path / "c.csv")
    assert found[plain, "OS"] == 23.4
    assert sorted(found.values()) == sorted(pairs.values())
    assert len(list(tmp_path.glob("c.photos/*.jpg"))) == len(pairs)

    other = ("--no-screen", "--hash-key", tmp_path / "other.key")
    assert "another hash key" in build(folder, tmp_path / "c.csv", *other, expect=2).stderr
    build(folder, tmp_path / "d.csv", *other)
    assert not set(pairs_in(tmp_path / "d.csv")) & set(found)


def test_real_photos_keep_their_estimates_but_lose_burned_in_text_and_wrong_tags(data, tmp_path):
    objects, originals = [], {}
    for i, path in enumerate(sorted(data.glob("papila/photos/*OD.jpg"))[:6]):
        marked, file = Image.open(path), io.BytesIO()
        ImageDraw.Draw(marked).text((20, 20), "TESTNAME", font_size=60)
        marked.save(file, "JPEG", quality=92, subsampling=1)
        objects.append(photo(file.getvalue(), "L" if i == 0 else "R", DAY, PatientID=f"P{i}"))
        originals[20 + i] = tmp_path / "in" / objects[-1].SOPInstanceUID
        objects.append(lengths(20 + i, 20 + i, DAY, PatientID=f"P{i}"))
    objects += [photo(picture(1), "R", DAY, PatientID="drawn")]
    objects += [lengths(30, 30, DAY, PatientID="drawn")]
    build(saved(tmp_path / "in", objects), tmp_path / "c.csv")
    rows = pd.read_csv(tmp_path / "c.csv")
    assert sorted(rows.axial_length_mm) == [21, 22, 23, 24, 25]
    assert list(conflicts_in(tmp_path / "c.conflicts.csv").values()) == ["other_eye"]
    assert all(np.array(Image.open(tmp_path / name))[:50, :200].max() == 0 for name in rows.image)
    copies, whole = (
        [reply["axial_length_mm"] for reply in run_json("predict", *photos, "--precision=full")]
        for photos in (["--cohort", tmp_path / "c.csv"], map(originals.get, rows.axial_length_mm))
    )
    assert copies == pytest.approx(whole, abs=0.05)


def test_lengths_may_come_from_a_table(tmp_path):
    photos = [photo(picture(i), "R", DAY, PatientID=f"P{i}", IssuerOfPatientID="H") for i in (0, 1)]
    folder, table, out = saved(tmp_path / "in", photos), tmp_path / "al.csv", tmp_path / "c.csv"
    options = ("--identified", "--no-screen", "--lengths", table)
    assert "--lengths" in build(folder, out, *options[:2], expect=3).stderr
    table.write_text("Export\nID;Exam date;AL OD (mm)\nP0;20.03.2023;23,45\nP1;20.03.2023;234\n")
    assert "row 4" in build(folder, out, *options, expect=3).stderr
    build(folder, out, *options, "--skip-bad-rows", expect=3)
    assert conflicts_in(tmp_path / "c.conflicts.csv") == {"P0@H": "other_issuer"}
    build(folder, out, *options, "--skip-bad-rows", "--issuer=H")
    assert pairs_in(out) == {("P0@H", "OD"): 23.45}


def test_validate_takes_the_patient_from_the_tags(trained, tmp_path):
    photos = [each for each in patients(12) if each.Modality == "OP"]
    for each in photos[6:]:
        each.PatientID = "same"
    rows = [f"{each.SOPInstanceUID},{22 + i / 4}" for i, each in enumerate(photos)]
    (saved(tmp_path, photos) / "t.csv").write_text("\n".join(["image,axial_length_mm", *rows]))
    printed = run(
        "validate",
        "--model",
        trained[1],
        "--cohort",
        tmp_path / "t.csv",
        "--out",
        tmp_path / "check",
    ).stdout
    assert printed.splitlines()[1].split() == ["In", "the", "table", "12", "7"]
