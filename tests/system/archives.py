"""An archive of drawn eyes with traps in it, and readers for what the commands make of it."""

import io
from functools import cache

import drawn_fundi
import numpy as np
import pandas as pd
import pytest
from dicom_files import tool
from drawn_archive import PLUGIN, FullOrthanc, encoded, keratometry, lengths, photo

DAY = "20230301"
CHILD = {"PatientBirthDate": "20140105"}


@cache
def picture(number, mm=24, eye="R"):
    """Each number gives other pixels. The comment is such as cameras leave in their files."""
    file = io.BytesIO()
    drawn = drawn_fundi.draw(mm, eye == "R", np.random.default_rng(number))[0]
    drawn.save(file, "JPEG", quality=92, subsampling=1, comment=b"TESTNAME")
    return file.getvalue()


def traps():
    """The objects; each (patient, eye) that has a pair, with its length; and the conflicts."""
    numbers = iter(range(100))

    def shot(patient, eye="R", date=DAY, jpeg=None, **tags):
        return photo(jpeg or picture(next(numbers)), eye, date, PatientID=patient, **tags)

    def read(patient, right, left=None, date=DAY, **tags):
        return lengths(right, left, date, PatientID=patient, **tags)

    sitting = {"StudyInstanceUID": "2.25.1"}
    failed_right = read("half", 23, 25.5)
    eye = failed_right.OphthalmicAxialMeasurementsRightEyeSequence[0]
    selected = eye.OpticalSelectedOphthalmicAxialLengthSequence[0]
    selected.SelectedTotalOphthalmicAxialLengthSequence[0].OphthalmicAxialLength = 0
    objects = [
        *(shot("plain"), shot("plain", "L"), read("plain", 23.1, 23.4, "20230420")),
        *(shot("sitting", **sitting), read("sitting", 22.2, **sitting)),
        keratometry(7.5, 7.7, DAY, PatientID="sitting", **sitting),
        *(shot("twice", IssuerOfPatientID=issuer) for issuer in ("NORTH", "SOUTH")),
        read("twice", 21.5, IssuerOfPatientID="NORTH"),
        read("twice", 27.5, IssuerOfPatientID="SOUTH"),
        *(shot("abroad", IssuerOfPatientID="NORTH"), read("abroad", 25, IssuerOfPatientID="SOUTH")),
        *(shot("grown", **CHILD), read("grown", 22.6, date="20210301", **CHILD)),
        *(shot("growing", **CHILD), read("growing", 22.7, date="20221101", **CHILD)),
        *(shot("child", **CHILD), read("child", 22.9, date="20230210", **CHILD)),
        *(shot("resent", **CHILD), read("resent", 22.4, ContentDate="20210301", **CHILD)),
        shot("late", ContentDate="20210301", AcquisitionDateTime=None, **CHILD),
        *(read("late", 23.9, **CHILD), read("late", 23.2, date="20210302", **CHILD)),
        shot("患者7", SpecificCharacterSet="GB18030"),
        read("患者7", 24.7, SpecificCharacterSet="ISO_IR 192"),
        *(shot("half", "L"), failed_right),
        *(shot("repeats"), *(read("repeats", mm) for mm in (24.02, 24.04, 24.1))),
        *(read("repeats", 24.5, date="20220901"), read("repeats", 23.7, ultrasound=True)),
        *(shot("quarrel"), read("quarrel", 23.0), read("quarrel", 23.6)),
        *(shot("one-eye", "L"), read("one-eye", 23.3)),
        *(shot("merged"), read("merged", 26.0, PatientBirthDate="19710101")),
        *(shot("sexes"), read("sexes", 26.1, PatientSex="M")),
        *(shot(name, jpeg=picture(999)) for name in ("copy-a", "copy-b")),
        *(read("copy-a", 23.8), read("copy-b", 25.8)),
        *(shot("failed"), read("failed", 2.3), shot("unmeasured"), shot("")),
    ]
    pairs = {
        ("plain", "OD"): 23.1,
        ("plain", "OS"): 23.4,
        ("sitting", "OD"): 22.2,
        ("twice@NORTH", "OD"): 21.5,
        ("twice@SOUTH", "OD"): 27.5,
        ("child", "OD"): 22.9,
        ("late", "OD"): 23.2,
        ("患者7", "OD"): 24.7,
        ("half", "OS"): 25.5,
        ("repeats", "OD"): 24.04,
    }
    conflicts = {
        "abroad@NORTH": "other_issuer",
        "quarrel": "readings_disagree",
        "merged": "mixed_patient",
        "sexes": "mixed_patient",
        "copy-a": "shared_photo",
        "copy-b": "shared_photo",
    }
    return objects, pairs, conflicts


def patients(count, date=DAY):
    """A right eye of each, in one study, and its length in another."""
    for i in range(count):
        day = date or f"2023{1 + i % 12:02}{1 + i % 28:02}"
        yield photo(picture(i), "R", day, PatientID=f"P{i}")
        yield lengths(22 + i / 100, None, day, PatientID=f"P{i}")


def saved(folder, objects):
    folder.mkdir(exist_ok=True)
    for each in objects:
        (folder / each.SOPInstanceUID).write_bytes(encoded(each))
    return folder


def pairs_in(table):
    rows = pd.read_csv(table)
    assert not rows.duplicated(["patient_id", "eye"]).any()
    return rows.set_index(["patient_id", "eye"]).axial_length_mm.to_dict()


def conflicts_in(table):
    return pd.read_csv(table).set_index("patient_id").conflict.to_dict()


def orthanc(folder, **settings):
    tool("Orthanc")
    if not PLUGIN.exists():
        pytest.skip("orthanc-dicomweb is not installed")
    return FullOrthanc(folder, **settings)


def reaching(pacs, protocol):
    """The options for "get", "move" or "web"."""
    if protocol == "web":
        return ("--pacs", pacs.addresses["web"])
    move = ("--move-to", f"127.0.0.1:{pacs.move_port}") if protocol == "move" else ()
    return ("--pacs", pacs.addresses["dimse"], *move)
