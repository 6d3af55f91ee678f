"""Shadow mode, the ledger, `backfill`, and the whole way from an archive to a watched model."""

import json
import re
import shlex
import sqlite3
import subprocess
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest
import requests
import yaml
from archives import DAY, orthanc, patients, picture, reaching
from dicom_files import number_in, read, source_of, tool
from dicom_peers import Archive, node, send, wait_until
from drawn_archive import encoded, lengths, photo
from fundus_cohorts import QUICK
from harness import ROOT, run, run_json, serve
from prometheus_client.parser import text_string_to_metric_families

TODAY = f"{date.today():%Y%m%d}"
RULES = ROOT / "docker/prometheus/alerts.yml"


def gauges(server, **labels):
    text = requests.get(f"{server.url('Metrics on ')}/metrics").text
    return {
        sample.name.removeprefix("oculax_ledger_"): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name.startswith("oculax_ledger_") and sample.labels in (labels, {})
    }


def test_a_shadow_node_pairs_lengths_that_come_before_or_after(trained, tmp_path):
    ledger = tmp_path / "ledger.sqlite"
    truths = [22, 23, 24, 25, 26, 23.5]
    photos = [
        photo(picture(i, mm), "R", TODAY, PatientID=f"PAT{i}", ManufacturerModelName="AB"[i % 2])
        for i, mm in enumerate(truths)
    ]
    truths[-1] = 33
    readings = [lengths(mm, None, TODAY, PatientID=f"PAT{i}") for i, mm in enumerate(truths)]
    ageless = photo(picture(9), "R", DAY, PatientID="PAT9", PatientBirthDate="")
    options = ("--dicom-shadow", "--ledger", ledger, "--metrics=127.0.0.1:0")
    with Archive() as pacs, node(trained[1], tmp_path / "s", pacs.start().port, *options) as server:
        sent = [*readings[:3], *photos, ageless, photos[0], lengths(2, None, DAY, PatientID="x")]
        assert set(send(server.port, *sent)) == {0}
        wait_until(lambda: not list((tmp_path / "s").glob("*.photo")))
        assert gauges(server, window="all", camera="all")["pairs"] == 3
        assert set(send(server.port, *readings[3:5])) == {0}
        for mm in (23, 33):  # The second mends the first.
            rows = f"patient_id,dob,date,eye,al\nPAT5,17/05/60,{date.today()},OD,{mm}\n"
            (tmp_path / "al.csv").write_text(rows)
            assert "entered: 1" in run("ledger", "add", ledger, tmp_path / "al.csv").stdout
        recent = gauges(server, window="recent", camera="all")
        of_b = gauges(server, window="recent", camera="Test B")
        ever = gauges(server, window="all", camera="all")
        assert pacs.stored == []
        kept = b"".join(path.read_bytes() for path in [server.log, *tmp_path.glob("ledger*")])
    assert not re.search(rb"PAT\d|TESTNAME|1960|" + photos[0].SOPInstanceUID.encode(), kept)
    assert ledger.stat().st_mode & 0o777 == 0o600

    for i, each in enumerate(photos):
        (tmp_path / f"{i}.dcm").write_bytes(encoded(each))
    replies = run_json("predict", *sorted(tmp_path.glob("*.dcm")), "--model", trained[1])
    said = pd.DataFrame(replies)
    errors = said.axial_length_mm - truths
    inside = (said.interval_low_mm <= truths) & (said.interval_high_mm >= truths)
    assert recent["error_mm"] == pytest.approx(errors.abs().mean(), abs=1e-3)
    assert recent["coverage"] == pytest.approx(inside.mean())
    assert of_b["bias_mm"] == pytest.approx(errors[1::2].mean(), abs=1e-3)
    assert (recent["refused"], ever["refused"], ever["photos"], ever["patients"]) == (0, 1, 7, 6)
    assert recent["validated_error_mm"] > 0

    (tmp_path / "ids.csv").write_text("MRN\nPAT5\nPAT77\n")
    named = ("--patients", tmp_path / "ids.csv", "--report", tmp_path / "page.html")
    (report,) = run_json("ledger", "report", ledger, *named)
    assert report["by_month"][f"{date.today():%Y-%m}"]["bias_mm"] == round(errors.mean(), 4)
    assert len(report["disagreements"]) == (~inside).sum()
    assert report["disagreements"][0]["patient"] == "PAT5"
    assert "PAT5" in (tmp_path / "page.html").read_text()

    with closing(sqlite3.connect(ledger)) as rows, rows:
        rows.execute("UPDATE lengths SET recorded = recorded - 31")
    with node(trained[1], tmp_path / "s", 1, *options, "--ledger-days=30") as server:
        wait_until(lambda: gauges(server, window="all", camera="all")["pairs"] == 0)
        assert gauges(server, window="all", camera="all")["photos"] == 7


@pytest.mark.parametrize("protocol", ["get", "move", "web"])
def test_backfill_gives_each_photo_one_result(trained, small, protocol, tmp_path):
    objects = list(patients(3))
    photos = objects[::2]
    photos[1].PatientBirthDate = ""
    photos[2].StudyInstanceUID, photos[2].PatientID = photos[0].StudyInstanceUID, "P0"
    early = photo(picture(7), "R", "20190101", PatientID="early")
    with orthanc(tmp_path / "pacs") as pacs:

        def backfill(*more, model=trained[1], expect=0):
            options = (*reaching(pacs, protocol), "--model", model, "--from=2023-01-01")
            return run("backfill", *options, *more, expect=expect)

        pacs.add([*objects, early])
        # The node has answered one photo of a study, by STOW-RS, and missed the other.
        stow = ("--dicom=127.0.0.1:0", "--dicom-allow=CAMERA", "--dicom-spool", tmp_path / "s")
        with serve("--model", trained[1], *stow, "--dicom-pacs", pacs.addresses["web"]) as server:
            port = re.findall(r"OCULAX on \S+:(\d+)", server.log.read_text())[0]
            send(int(port), photos[0])
            wait_until(lambda: "results delivered" in server.log.read_text())
        assert "not been validated" in backfill(model=small[1], expect=2).stderr
        assert "would be examined: 2" in backfill("--dry-run").stdout
        assert len(pacs.files_of("SR")) == 1
        done = backfill("--heatmap", "--out", tmp_path / "log.csv").stdout
        assert "Estimates: 1. Refusals: 1." in done
        assert "Estimates: 0. Refusals: 0." in backfill("--out", tmp_path / "log.csv").stdout
        reports = {source_of(report): report for report in map(read, pacs.files_of("SR"))}
        assert len(pacs.files_of("SR")) == 3
        assert len(pacs.files_of("OT")) == 2
        assert sorted(reports) == sorted(each.SOPInstanceUID for each in photos)
        row = (
            pd.read_csv(tmp_path / "log.csv")
            .set_index("instance_uid")
            .loc[photos[2].SOPInstanceUID]
        )
        assert (row.study_date, row.study_uid) == ("2023-03-01", photos[2].StudyInstanceUID)
        in_report = number_in(reports[photos[2].SOPInstanceUID])
        assert row.estimated_length_mm == pytest.approx(in_report, abs=0.006)


def five_commands():
    page = (ROOT / "docs/archive.md").read_text()
    block = page.split("```sh\n")[1].split("```")[0].replace("\\\n", "")
    return [shlex.split(line, comments=True)[1:] for line in block.splitlines()]


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    random = np.random.default_rng(0)
    truths = np.round(21.5 + random.gamma(3, 0.8, 300).clip(max=8), 2)
    with orthanc(tmp_path_factory.mktemp("hospital")) as pacs:
        for i, mm in enumerate(truths):
            who = {"PatientID": f"P{i}", "PatientBirthDate": f"{1940 + i % 40}0517"}
            day = f"2023{1 + i % 12:02}15"
            pacs.add([photo(picture(i, mm), "R", day, **who), lengths(mm, mm + 5, day, **who)])
        yield pacs, truths


@pytest.mark.parametrize("protocol", ["web", "dimse"])
def test_the_manuals_five_commands(hospital, trained, protocol, tmp_path, monkeypatch):
    pacs, truths = hospital
    monkeypatch.chdir(tmp_path)
    here = {"PACS@127.0.0.1:4242": pacs.addresses[protocol]}
    here |= dict.fromkeys(("127.0.0.1:11112", "127.0.0.1:9464"), "127.0.0.1:0")
    cohort, train, serving, backfill, report = (
        [here.get(word, word) for word in command] for command in five_commands()
    )
    run(*cohort, "--no-screen")
    assert sorted(pd.read_csv("cohort/cohort.csv").axial_length_mm) == sorted(truths)
    run(*train, *QUICK[:-1], "--init", trained[1])
    with serve(*serving[1:]) as server:
        assert "Estimates: 300." in run(*backfill).stdout
        watched = gauges(server, window="all", camera="all")
        port = re.findall(r"OCULAX on \S+:(\d+)", server.log.read_text())[0]
        new = photo(picture(1000), "R", TODAY, PatientID="new")
        send(int(port), new, lengths(24, None, TODAY, PatientID="new"), calling="PACS")
        wait_until(lambda: "results delivered" in server.log.read_text())
        assert gauges(server, window="recent", camera="all")["pairs"] == 1
    for study in pacs.call(
        "POST", "/tools/find", json={"Level": "Series", "Query": {"Modality": "SR"}}
    ).json():
        pacs.call("DELETE", f"/series/{study}")
    (found,) = run_json(*report)
    assert found["fitted_photos"] + watched["pairs"] == 300
    assert 20 < watched["pairs"] < 150, "only patients whom the model never saw count"
    # They are training's test patients, there as copies and here as the camera's own files.
    assert watched["error_mm"] == pytest.approx(watched["validated_error_mm"], abs=0.05)


def test_the_alerts_fire_on_a_drifting_camera_alone(tmp_path):
    def series(camera, **values):
        labels = f'{{window="recent", camera="{camera}"}}'
        return [
            {"series": f"oculax_ledger_{name}{labels}", "values": f"{value}+0x20"}
            for name, value in values.items()
        ]

    bad = {"error_mm": 1.2, "bias_mm": -0.9, "coverage": 0.7, "refused": 20}
    inputs = [
        {"series": "oculax_ledger_validated_error_mm", "values": "0.6+0x20"},
        *series(
            "good", patients=40, photos=80, error_mm=0.7, bias_mm=0.1, coverage=0.94, refused=2
        ),
        *series("few", patients=5, photos=30, **bad),
        *series("bad", patients=40, photos=80, **bad),
    ]
    firing = ["OculaxErrorGrew", "OculaxBiased", "OculaxIntervalsTooNarrow", "OculaxRefusesMany"]
    expected = [{"labels": f'{{alertname="{name}", camera="bad"}}', "value": 1} for name in firing]
    query = 'count by (alertname, camera) (ALERTS{alertstate="firing"})'
    checks = [{"expr": query, "eval_time": "75m", "exp_samples": expected}]
    case = {"interval": "4m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "t.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    subprocess.run([tool("promtool"), "test", "rules", tmp_path / "t.yml"], check=True)
    documented = (ROOT / "docs/archive.md").read_text()
    rules = [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    assert [rule["alert"] for rule in rules if rule.get("alert", "") not in documented] == []
