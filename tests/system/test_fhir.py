"""Estimates as FHIR Observations, read by fhir.resources."""

import grpc
import pytest
from dicom_files import PATIENT_ID, ask, dicom
from fhir.resources.R4B.observation import Observation  # R4B left Observation as R4 has it.
from harness import run
from photos import RETINA

# LOINC's and SNOMED CT's codes for a measured axial length.
MEASURED = ("64742-0", "66067-0", "251692002")


def test_a_reply_carries_an_observation_only_if_the_model_is_fit_or_marked(starter_server):
    photo = dicom(IssuerOfPatientID="NORTH", StudyInstanceUID="2.25.7")
    with pytest.raises(grpc.RpcError, match="fhir_research"):
        ask(starter_server, photo, fhir=True)
    with pytest.raises(grpc.RpcError, match="shows a left eye"):
        ask(starter_server, dicom(ImageLaterality="R"), fhir=True, fhir_research=True)
    reply = ask(starter_server, photo, fhir=True, fhir_research=True)
    seen = Observation.model_validate_json(reply.fhir_observation)
    values = [float(each.valueQuantity.value) for each in (seen, *seen.component[:2])]
    expected = [reply.axial_length_mm, reply.interval_low_mm, reply.interval_high_mm]
    assert values == pytest.approx(expected, abs=0.005)
    patient = seen.subject.identifier
    assert (patient.value, patient.assigner.display) == (PATIENT_ID, "NORTH")
    assert seen.derivedFrom[0].identifier.value == "urn:oid:2.25.7"
    assert seen.bodySite.coding[0].code == "8966001"
    assert [coding.code for coding in seen.code.coding + seen.meta.tag] == ["AI-AL", "RESEARCH"]
    assert not any(code in reply.fhir_observation for code in MEASURED)
    assert reply.model.evidence in [note.text for note in seen.note]
    assert not ask(starter_server, photo).fhir_observation


def test_a_file_has_a_line_for_each_photo_and_a_refusal_has_no_value(tmp_path):
    table, out = tmp_path / "t.csv", tmp_path / "out.ndjson"
    table.write_text(f'image,patient_id,age,sex\n{RETINA},"a""1",60,F\n{RETINA},b,3,F\n')
    assert "--fhir-research" in run("predict", "--cohort", table, "--fhir", expect=2).stderr
    run("predict", "--cohort", table, "--fhir", "--fhir-research", "--out", out, expect=3)
    answered, refused = map(Observation.model_validate_json, out.read_text().splitlines())
    assert (answered.subject.identifier.value, answered.valueQuantity.code) == ('a"1', "mm")
    assert (refused.valueQuantity, refused.component) == (None, None)
    assert refused.dataAbsentReason.text.startswith("AGE_OUT_OF_RANGE")
