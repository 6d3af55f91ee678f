"""The Python package, as `make test` installs it, and again from a git URL."""

import io
import itertools
import os
import pickle
import shutil
import subprocess
import sys

import nbformat
import numpy as np
import oculax
import pandas as pd
import pytest
import requests
from certificates import self_signed
from conftest import import_model, make_card
from dicom_files import dicom
from harness import ROOT, run, serve
from nbclient import NotebookClient
from photos import RETINA, encoded, predict, retina, sample

TOKEN = "0123456789abcdef0123456789abcdef"
PHOTO = encoded(retina(400))
MAN = {"age_years": 55, "sex": "M"}
VISITS = pd.DataFrame(
    {
        "patient_id": ["007", "007", "007", "NA1", "@bad"],
        "sex": ["F", "F", "F", "M", "M"],
        "eye": "OD",
        "birth_date": pd.to_datetime(["2015-02-01"] * 3 + ["2017-06-30"] * 2),
        "visit_date": pd.to_datetime(
            ["2023-03-01", "2024-03-01", "2025-03-01", "2024-07-01", "2024-07-01"]
        ),
        "ser": [-1, -1.75, -2.5, 0.25, 99],
        "axial_length_mm": [23.9, 24.25, 24.6, np.nan, 23],
        "k_mean": 43.0,
    },
    index=list("abcde"),
)


@pytest.fixture
def client(small_server):
    with oculax.Client(small_server.address) as made:
        yield made


def test_a_path_bytes_and_dicom_give_predicts_answer(client, small_server, tmp_path):
    (tmp_path / "eye.png").write_bytes(PHOTO)
    expected = predict(small_server, PHOTO)
    for estimate in (
        client.predict(PHOTO, **MAN),
        client.predict(str(tmp_path / "eye.png"), age_years=np.int64(55), sex="male"),
        client.predict(oculax.Photo(tmp_path / "eye.png", sex="M"), age_years=55, sex="F"),
        client.predict(dicom(), age_years=np.nan, sex=pd.NA),
    ):
        assert estimate.axial_length_mm == pytest.approx(expected.axial_length_mm)
        assert expected.model.evidence in str(estimate)
    assert client.explain(PHOTO, **MAN, steps=2, baseline="grey").heatmap.steps == 2
    assert client.models()[0].model == expected.model


def test_a_refusal_carries_its_reason(client):
    with pytest.raises(oculax.Refusal, match="^NOT_FUNDUS: [A-Z][a-z]") as caught:
        client.predict(encoded(sample("astronaut.png")), **MAN)
    assert pickle.loads(pickle.dumps(caught.value)).reason == "NOT_FUNDUS"
    with pytest.raises(oculax.Refusal, match="MISSING_INPUT"):
        client.predict(PHOTO, age_years=55)
    with pytest.raises(oculax.Refusal, match="sex must be one of"):
        client.predict(PHOTO, age_years=55, sex=1)


def test_a_folder_streams_in_order_past_every_bad_file(client, tmp_path, capsys):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/back").symlink_to(tmp_path)
    (tmp_path / ".hidden").write_bytes(PHOTO)
    (tmp_path / "a.txt").write_text("notes")
    for i in range(30):
        retina(300 + 10 * i).save(tmp_path / f"b/{i:02}.png")
    with (tmp_path / "b/15.huge").open("wb") as file:
        file.truncate(80 * 2**20)
    sources = [tmp_path / "gone.jpg", tmp_path, oculax.Photo(PHOTO, sex="X", id="last")]
    frame = oculax.to_frame(client.predict_many(sources, **MAN, progress=True))
    assert "34/34" in capsys.readouterr().err
    reasons = {0: "FAILED", 1: "UNSUPPORTED_FORMAT", 17: "TOO_LARGE", 33: "INVALID_INPUT"}
    assert frame.refusal_reason.dropna().to_dict() == reasons
    assert list(frame.index[frame.axial_length_mm.isna()]) == list(reasons)
    for row in frame.dropna(subset="axial_length_mm").itertuples():
        assert row.axial_length_mm == client.predict(row.id, **MAN).axial_length_mm


def test_a_generator_is_read_as_it_is_needed_and_its_failure_loses_no_answer(client):
    endless = (oculax.Photo(bytearray(PHOTO), id=i) for i in itertools.count())
    first = oculax.to_frame(itertools.islice(client.predict_many(endless, **MAN), 3))
    assert list(first.id) == [0, 1, 2]
    assert not first.refusal_reason.str.contains("BLANK").any()
    results = client.predict_many((PHOTO * (1 // i) for i in (1, 0)), **MAN)
    assert next(results).axial_length_mm == first.axial_length_mm[0]
    with pytest.raises(ZeroDivisionError):
        next(results)
    with pytest.raises(TypeError, match="of each row"):
        client.predict_many([PHOTO], age_years=VISITS.ser)


def test_answers_join_their_visits_by_id(client):
    visits = VISITS.assign(patient_id=[7.0, 7, 7, 8, 9])
    assert len(client.child(visits).merge(visits, on="patient_id")) == len(visits)


@pytest.mark.parametrize("command", ["child", "risk", "elongation"])
def test_a_frame_gives_the_commands_table(client, small_server, command, tmp_path):
    VISITS.to_csv(tmp_path / "visits.csv", index=False)
    printed = run(command, tmp_path / "visits.csv", "--population=western", expect=3).stdout
    expected = pd.read_csv(io.StringIO(printed), true_values=["yes"], false_values=["no"])
    expected["patient_id"] = expected.patient_id.replace("'@bad", "@bad")
    ask = getattr(client, command)
    answers = ask(VISITS, population="western")
    assert answers.to_csv(index=False) == expected.to_csv(index=False)
    assert (answers.index[0], answers.patient_id.iloc[0]) == ("a", "007")
    assert list(answers.index[answers.refusal_reason == "INVALID_INPUT"]) == ["e"]
    VISITS.to_excel(tmp_path / "visits.xlsx", index=False)
    for same in (VISITS.set_index(["patient_id", "eye"]), tmp_path / "visits.xlsx"):
        assert ask(same, population="western").to_csv(index=False) == expected.to_csv(index=False)
    form = {
        "population": "western",
        "view": {"child": "VIEW_WHOLE"}.get(command, f"VIEW_{command.upper()}"),
    }
    files = {"table": (tmp_path / "visits.csv").read_bytes()}
    url = f"{small_server.url()}/v1/myopia/table"
    assert (
        requests.post(url, form, files=files, timeout=30).json()["csv"].splitlines()
        == printed.splitlines()
    )


def test_what_a_table_leaves_open_is_asked_and_can_be_answered(client):
    theirs = VISITS.rename(columns={"ser": "Wert"}).assign(sex=VISITS.sex.map({"F": 0, "M": 1}))
    with pytest.raises(oculax.Refusal, match="male.code"):
        client.child(theirs)
    with pytest.warns(UserWarning, match="Wert"):
        client.child(theirs, male_code=1)
    answers = client.child(theirs, male_code=1, columns={"ser": "Wert"})
    pd.testing.assert_frame_equal(answers, client.child(VISITS))
    with pytest.raises(oculax.Refusal, match="east-asia, western"):
        client.child(VISITS, population="mars")
    with pytest.raises(oculax.Refusal, match="100000 rows"):
        client.risk(pd.DataFrame({"age": [8] * 100_001, "sex": "F", "ser": 0.5}))


def test_tls_certificates_and_tokens(small, tmp_path):
    own, theirs = self_signed(tmp_path / "server.pem"), self_signed(tmp_path / "client.pem")
    (tmp_path / "tokens").write_text(f"station {TOKEN}\n")
    tls = ("--tls-certificate", own, "--tls-key", own, "--tls-client-ca", theirs)
    with serve("--model", small[1], *tls, "--tokens", tmp_path / "tokens") as server:
        full = {"authority": own, "certificate": theirs, "token": TOKEN + "\n"}
        client = oculax.Client(server.address, **full)
        assert client.predict(PHOTO, **MAN).axial_length_mm > 18
        assert next(client.predict_many(PHOTO, **MAN)).axial_length_mm > 18
        reasons = {
            "token": "UNAUTHENTICATED",
            "certificate": "UNAVAILABLE",
            "authority": "UNAVAILABLE",
        }
        for left_out, reason in reasons.items():
            with pytest.raises(oculax.OculaxError, match=reason) as caught:
                list(oculax.Client(server.address, **full | {left_out: None}).predict_many(PHOTO))
            assert not isinstance(caught.value, oculax.Refusal)
    with pytest.raises(ValueError, match="only over TLS"):
        oculax.Client("oculax.invalid:50051", token=TOKEN)


def test_text_stays_text_in_a_notebook(small, tmp_path):
    model = import_model(tmp_path, small[0], make_card("resnet18", 96) | {"evidence": "<script>"})
    with serve("--model", model) as server, oculax.Client(server.address) as client:
        html = client.predict(oculax.Photo(PHOTO, id="<iframe>"), **MAN)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "&lt;iframe&gt;" in html


def test_the_notebook_runs(starter_server, monkeypatch, tmp_path):
    monkeypatch.setenv("SERVER", starter_server.address)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    NotebookClient(notebook, timeout=120).execute()
    heatmap, photos, child = (cell.outputs[-1].data["text/html"] for cell in notebook.cells[1::2])
    assert heatmap.count("<img") == 2
    assert "NOT_FUNDUS" in photos
    assert "at_18_ser_d" in child


def test_it_installs_from_a_git_url(starter_server, tmp_path):
    for folder in ("clients", "proto", "core"):
        shutil.copytree(ROOT / folder, tmp_path / "repository" / folder)
    author = "-c user.name=test -c user.email=test@invalid"
    git = f"git init -q && git add . && git {author} commit -qm test"
    subprocess.run(git, shell=True, cwd=tmp_path / "repository", check=True)
    url = f"git+file://{tmp_path}/repository#subdirectory=clients/python"
    offline = ("--no-build-isolation", "--no-deps", "--quiet")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", url],
        check=True,
    )
    shutil.rmtree(tmp_path / "repository")
    script = f"""import oculax
print(oculax.__file__, oculax.Client("{starter_server.address}").predict("{RETINA}", **{MAN}))"""
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True)
    assert printed.startswith(str(tmp_path / "site"))
    assert " mm, estimated" in printed
    version = run("--version").stdout.strip()
    assert (tmp_path / f"site/oculax-{version}.dist-info").exists()
    assert (tmp_path / "site/oculax/v1/fundus_pb2.pyi").exists()
