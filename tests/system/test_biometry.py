"""DICOM measurements as a child's visits."""

import subprocess

import pytest
import requests
from archives import CHILD, DAY, picture, saved
from dicom_files import converted, tool
from drawn_archive import autorefraction, coded, encoded, item, keratometry, lengths, photo
from harness import run, run_json
from pydicom.sr.codedict import codes

WHO = {"PatientID": "c1", **CHILD}
TYPED = """patient_id,sex,birth_date,date,al_od,al_os,r1_od,r2_od,r1_os,r2_os,sph_od,cyl_od,axis_od,sph_os,cyl_os
c1,F,2014-01-05,2022-03-01,23.5,23.4,7.7,7.9,7.7,7.9,-0.5,-0.5,180,-0.5,0
c1,F,2014-01-05,2023-03-01,23.9,23.75,7.7,7.9,7.7,7.9,-1.25,-0.5,180,-1.25,0
"""  # noqa: E501


def visits():
    for date, right, left, sphere in (("20220301", 23.5, 23.4, -0.5), (DAY, 23.9, 23.75, -1.25)):
        yield lengths(right, left, date, **WHO)
        yield keratometry(7.7, 7.9, date, **WHO)
        yield autorefraction(sphere, -0.5, date, **WHO)


def forecasts(*inputs):
    (child,) = run_json("child", *inputs, "--population=western")
    return [value for eye in child["eyes"] for point in eye["forecast"] for value in point.values()]


def test_the_test_objects_are_valid_dicom(tmp_path):
    others = lengths(23, None, DAY, ultrasound=True, **WHO), photo(picture(0), "R", DAY, **WHO)
    for file in saved(tmp_path, [*visits(), *others]).iterdir():
        said = subprocess.run([tool("dciodvfy"), file], capture_output=True, text=True).stderr
        assert said
        assert "Error" not in said


@pytest.mark.parametrize("syntax", ["+te", "+ti", "+tb", "+td"])
def test_measurements_give_the_typed_tables_answer(tmp_path, syntax):
    (tmp_path / "typed.csv").write_text(TYPED)
    objects = list(visits())
    segment = item(
        OphthalmicAxialLength=3.1,
        OphthalmicAxialLengthMeasurementsSegmentNameCodeSequence=coded(codes.SCT.AnteriorChamber),
    )
    eye = objects[0].OphthalmicAxialMeasurementsRightEyeSequence[0]
    eye.OpticalSelectedOphthalmicAxialLengthSequence.insert(
        0, item(SelectedSegmentalOphthalmicAxialLengthSequence=[segment])
    )
    folder = saved(tmp_path / "export", [photo(picture(0), "R", DAY, **WHO)])
    for i, each in enumerate(objects):
        (folder / f"{i}.dcm").write_bytes(converted(encoded(each), "dcmconv", syntax))
    expected = forecasts(tmp_path / "typed.csv")
    assert len(expected) > 100
    assert forecasts(folder) == pytest.approx(expected, abs=1e-3)
    before_drops = autorefraction(-2.5, -0.5, DAY, IssuerOfPatientID="H", **WHO)
    saved(folder, [before_drops, lengths(23.7, 23.6, DAY, ultrasound=True, **WHO)])
    assert forecasts(*folder.iterdir(), folder / "0.dcm") == pytest.approx(expected, abs=1e-3)


def test_one_id_under_two_issuers_is_two_children(tmp_path):
    saved(tmp_path, [lengths(23, 23, DAY, IssuerOfPatientID=name, **WHO) for name in "AB"])
    assert [child["id"] for child in run_json("child", tmp_path)] == ["c1@A", "c1@B"]


def test_an_operated_eye_is_left_out_and_said_to_be(tmp_path):
    implant = lengths(None, 23.8, "20230901", lens=codes.cid4231.PhakicIOL, **WHO)
    saved(tmp_path, [*visits(), implant])
    assert "with an implant" in run("child", tmp_path).stderr
    assert [eye["eye"] for eye in run_json("child", tmp_path)[0]["eyes"]] == ["EYE_OD"]


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"right": 2.35}, "from 14 to 40 mm"),
        ({"PatientBirthDate": ""}, "PatientBirthDate"),
        ({"PatientID": ""}, "PatientID"),
    ],
)
def test_an_unusable_measurement_is_refused_by_name(tmp_path, tags, cause):
    bad = lengths(**{"right": 23, "left": 23, "date": DAY} | WHO | tags)
    result = run("child", saved(tmp_path, [*visits(), bad]), expect=3)
    assert cause in result.stderr
    assert bad.SOPInstanceUID in result.stderr
    assert ",c1," in result.stdout


def test_the_page_takes_them_too(starter_server):
    files = {f"table{i or ''}": encoded(each) for i, each in enumerate(visits())}
    answer = requests.post(f"{starter_server.url()}/page/child", files=files).json()
    assert "problem" not in answer
    assert "23.75" in answer["csv"]
    assert "<svg" in answer["html"]
