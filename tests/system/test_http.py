"""The JSON API."""

import base64
import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from google.protobuf.json_format import MessageToDict
from harness import run, run_json, serve
from photos import encoded, explain, predict, retina

PHOTO = encoded(retina(400))


def post(server, path, photo=PHOTO, headers=None, **fields):
    form = {"age_years": 55, "sex": "M", **fields}
    return requests.post(server.url() + path, form, files={"photo": photo}, headers=headers)


def as_json(message):
    return json.loads(json.dumps(MessageToDict(message, preserving_proto_field_name=True)))


def test_a_bare_photo_is_told_to_come_in_a_form(small_server):
    reply = requests.post(small_server.url() + "/v1/fundus/predict", PHOTO)
    assert reply.status_code == 400
    assert "multipart form" in reply.text


def test_a_form_and_json_give_grpcs_answer(small_server):
    expected = as_json(predict(small_server, PHOTO, eye="EYE_OS"))
    assert (
        post(small_server, "/v1/fundus/predict", eye="left", measured_length_mm="").json()
        == expected
    )
    body = {
        "photo": base64.b64encode(PHOTO).decode(),
        "age_years": 55,
        "sex": "SEX_MALE",
        "eye": "EYE_OS",
    }
    url = small_server.url() + "/v1/fundus/predict"
    for more in ({}, {"photo": base64.urlsafe_b64encode(PHOTO).decode()}, {"id": "A" * 5000}):
        assert requests.post(url, json=body | more).json() | {"id": ""} == expected | {"id": ""}
    misplaced = body | {"photo": "", "id": body["photo"]}
    assert requests.post(url, json=misplaced).status_code == 422
    heatmap = post(small_server, "/v1/fundus/explain", steps=4, baseline="BASELINE_GREY").json()[
        "heatmap"
    ]
    assert (
        heatmap["photo_mm"]
        == explain(small_server, PHOTO, steps=4, baseline="BASELINE_GREY").heatmap.photo_mm
    )


def test_the_tabular_models_and_the_list(small_server):
    child = {"age_years": 7, "sex": "SEX_FEMALE", "od": {"ser_d": 0.25}}
    replies = requests.post(
        small_server.url() + "/v1/myopia/risk", json={"children": [child, {}]}
    ).json()
    assert replies["children"][0] == run_json("risk", "--age=7", "--sex=F", "--ser-od=0.25")[0]
    assert replies["children"][1]["refusal"]["reason"] == "MISSING_INPUT"
    eye = {"age_years": 9, "sex": "SEX_MALE", "refraction": {"ser_d": -2}, "k_mean_d": 43}
    [growth] = requests.post(
        small_server.url() + "/v1/myopia/elongation", json={"eyes": [eye]}
    ).json()["eyes"]
    assert growth == run_json("elongation", "--age=9", "--sex=M", "--ser=-2", "--k-mean=43")[0]
    listed = requests.get(small_server.url() + "/v1/models").json()["models"]
    assert [model["kind"] for model in listed] == [
        "fundus",
        "risk",
        "risk",
        "elongation",
        "forecast",
        "forecast",
    ]


@pytest.mark.parametrize(
    ("fields", "status", "reason"),
    [
        ({"photo": PHOTO[:5000]}, 422, "TRUNCATED"),
        ({"age_years": ""}, 422, "MISSING_INPUT"),
        ({"sex": "1"}, 422, "INVALID_INPUT"),
        ({"model": "/etc/passwd"}, 422, "INVALID_INPUT"),
        ({"age": 55}, 400, "USAGE"),
        ({"sex": ["F", "M"]}, 400, "USAGE"),
    ],
)
def test_errors_have_a_status_and_a_reason(small_server, fields, status, reason):
    reply = post(small_server, "/v1/fundus/predict", **fields)
    assert (reply.status_code, reply.json()["refusal"]["reason"]) == (status, reason)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "LOCALHOST:80", "Origin": "http://LOCALHOST:80"}, 200),
    ],
)
def test_only_its_own_page_and_programs_are_answered(small_server, headers, status):
    assert post(small_server, "/v1/fundus/predict", headers=headers).status_code == status


def test_the_page_is_served_under_a_strict_policy(small_server):
    reply = requests.get(small_server.url())
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert reply.headers["Cache-Control"] == "no-store"
    assert "//" not in reply.text
    assert requests.get(small_server.url() + "/v1/fundus/predict").status_code == 405
    assert requests.post(small_server.url() + "/" + "a" * 8000).status_code == 404


def test_oversized_and_nested_bodies_are_refused(small_server):
    connection = http.client.HTTPConnection(small_server.url().removeprefix("http://"), timeout=10)
    connection.request("POST", "/v1/fundus/predict", headers={"Content-Length": str(10**10)})
    assert connection.getresponse().status == 413
    connection.close()
    for body, status in ((b'{"children":' + b"[" * 10**6, 400), (b"{}" * (1 << 20), 413)):
        assert requests.post(small_server.url() + "/v1/myopia/risk", body).status_code == status
    reply = requests.post(small_server.url() + "/page/child", files={"grid": "[" * 10**5})
    assert "grid" in reply.json()["refusal"]["message"]


def test_a_heatmap_reports_progress_and_stops_when_its_client_leaves(starter_server):
    form = {"age_years": 55, "sex": "M", "steps": 1024}
    before = starter_server.log.read_text().count("Explain CANCELLED")
    with requests.post(
        starter_server.url() + "/page/heatmap", form, files={"photo": PHOTO}, stream=True
    ) as reply:
        share = next(p for line in reply.iter_lines() if (p := json.loads(line)["progress"]) > 0)
    assert share < 0.5
    while starter_server.log.read_text().count("Explain CANCELLED") == before:
        assert "Explain OK" not in starter_server.log.read_text().splitlines()[-1]
        time.sleep(0.05)


def test_a_request_in_progress_is_answered_after_sigterm():
    with (
        serve("--http=127.0.0.1:0", "--metrics=127.0.0.1:0") as server,
        ThreadPoolExecutor() as pool,
    ):
        reply = pool.submit(post, server, "/v1/fundus/explain")
        while (
            "oculax_queue_depth 1" not in requests.get(server.url("Metrics on ") + "/metrics").text
        ):
            assert not reply.done()
        server.process.terminate()
        assert reply.result().status_code == 200
        assert server.process.wait() == 0


def test_a_port_in_use_is_an_error(small, small_server):
    taken = small_server.url().removeprefix("http://")
    assert (
        "in use"
        in run(
            "serve", "--model", small[1], "--listen=127.0.0.1:0", "--http", taken, expect=1
        ).stderr
    )
