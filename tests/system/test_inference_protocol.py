"""The Open Inference Protocol, through Triton's clients."""

import base64
import json

import grpc
import numpy as np
import perf_analyzer
import pytest
import requests
import tritonclient.grpc
import tritonclient.http
from dicom_files import dicom
from harness import serve
from photos import encoded, predict, retina, sample
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

PHOTO = encoded(retina(400))
FACE = encoded(sample("astronaut.png"))
NUMBERS = [
    "axial_length_mm",
    "interval_low_mm",
    "interval_high_mm",
    "long_eye_probability",
    "age_sex_length_mm",
]
TOKEN = "0123456789abcdef0123456789abcdef"


class Triton:
    def __init__(self, server, protocol):
        self.server = server
        self.module = getattr(tritonclient, protocol)
        self.address = (
            server.address if protocol == "grpc" else server.url().removeprefix("http://")
        )
        self.client = self.module.InferenceServerClient(self.address)
        self.as_json = {"as_json": True} if protocol == "grpc" else {}

    def infer(self, photos, ages=None, sexes=None, model="fundus", **options):
        inputs = []
        for name, kind, values in (
            ("photo", "BYTES", photos),
            ("age_years", "FP32", ages),
            ("sex", "BYTES", sexes),
        ):
            if values is not None:
                array = np.array(values, np.float32 if kind == "FP32" else object)
                inputs.append(
                    self.module.InferInput(name, array.shape, kind).set_data_from_numpy(array)
                )
        return self.client.infer(model, inputs, **options)


@pytest.fixture(params=["grpc", "http"])
def triton(request, small_server):
    return Triton(small_server, request.param)


def test_health_and_metadata(triton):
    client = triton.client
    assert client.is_server_live()
    assert client.is_server_ready()
    assert all(client.is_model_ready(name) for name in ("fundus", "test-resnet18", "model"))
    assert client.is_model_ready("fundus", "1")
    assert not client.is_model_ready("fundus", "2")
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata(**triton.as_json)["extensions"]
    metadata = client.get_model_metadata("fundus", **triton.as_json)
    inputs = [(each["name"], each["datatype"], int(*each["shape"])) for each in metadata["inputs"]]
    assert inputs == [("photo", "BYTES", -1), ("age_years", "FP32", -1), ("sex", "BYTES", -1)]
    assert [each["name"] for each in metadata["outputs"]] == [*NUMBERS, "warnings", "refusal"]
    config = client.get_model_config("fundus", **triton.as_json)
    assert config.get("config", config)["input"][0]["data_type"] == "TYPE_STRING"
    with pytest.raises(InferenceServerException, match="(404|NOT_FOUND).*no fundus model"):
        client.get_model_metadata("other")


def test_a_batch_gives_predicts_numbers_in_order_and_names_the_model(triton):
    photos = [encoded(retina(400 + 20 * i)) for i in range(5)]
    ages, sexes = [41, 55, 70, 88, 92], ["F", "male", "SEX_FEMALE", "m", "f"]
    result = triton.infer(photos, ages, sexes, request_id="mine")
    for i, photo in enumerate(photos):
        reply = predict(triton.server, photo, age_years=ages[i], sex=1 + i % 2)
        for name in NUMBERS:
            assert result.as_numpy(name)[i] == pytest.approx(getattr(reply, name), abs=1e-5)
        assert result.as_numpy("warnings")[i].decode() == " ".join(reply.warnings)
    assert b"extrapolated" in result.as_numpy("warnings")[4]
    response = json.dumps(result.get_response(**triton.as_json))
    assert all(text in response for text in ("mine", reply.model.sha256, reply.model.evidence))


def test_a_refused_photo_is_never_a_length(triton):
    with pytest.raises(InferenceServerException, match="NOT_FUNDUS"):
        triton.infer([FACE], [55], ["F"])
    batch = ([PHOTO, FACE, PHOTO], [55, 55, np.nan], ["F"] * 3)
    with pytest.raises(InferenceServerException, match=r"NOT_FUNDUS: photo\[1\]"):
        triton.infer(*batch)
    result = triton.infer(*batch, parameters={"allow_refusals": True})
    for name in NUMBERS:
        assert list(np.isnan(result.as_numpy(name))) == [False, True, True]
    assert [text.split(b":")[0] for text in result.as_numpy("refusal")] == [
        b"",
        b"NOT_FUNDUS",
        b"MISSING_INPUT",
    ]


def test_a_bad_sex_refuses_one_photo_and_a_wrong_type_names_its_input(triton):
    result = triton.infer([PHOTO] * 2, [55] * 2, ["X", "F"], parameters={"allow_refusals": True})
    assert list(result.as_numpy("refusal")) == [
        b'INVALID_INPUT: sex must be F or M, but is "X".',
        b"",
    ]
    age = triton.module.InferInput("age_years", [1], "FP64").set_data_from_numpy(np.array([55.0]))
    with pytest.raises(InferenceServerException, match='not "age_years" as "FP64"'):
        triton.client.infer("fundus", [age])


def test_a_dicom_photo_needs_no_other_input_and_outputs_can_be_chosen(triton):
    wanted = [triton.module.InferRequestedOutput("interval_low_mm")]
    result = triton.infer([dicom()], outputs=wanted)
    assert result.as_numpy("interval_low_mm") == pytest.approx(
        [predict(triton.server, PHOTO).interval_low_mm]
    )
    assert result.as_numpy("axial_length_mm") is None


@pytest.mark.parametrize(
    ("inputs", "problem"),
    [
        (([PHOTO] * 2, [55], ["F"] * 2), "age_years has 1 elements"),
        ((None, [55], ["F"]), "photo is required"),
        (([PHOTO], [55], ["X"]), "sex must be F or M"),
        (([PHOTO], [12], ["F"]), "AGE_OUT_OF_RANGE"),
        (([PHOTO], [np.inf], ["F"]), "INVALID_INPUT"),
        (([[PHOTO, PHOTO]], [55], ["F"]), "shape"),
        (([b"x"] * 257, None, None), "at most 256"),
    ],
)
def test_bad_tensors_are_named(triton, inputs, problem):
    with pytest.raises(InferenceServerException, match=problem):
        triton.infer(*inputs)


def plain_request(*photos):
    tensors = {
        ("photo", "BYTES"): [base64.b64encode(photo).decode() for photo in photos],
        ("age_years", "FP32"): [55] * len(photos),
        ("sex", "BYTES"): ["M"] * len(photos),
    }
    return {
        "inputs": [
            {"name": name, "datatype": kind, "shape": [len(photos)], "data": data}
            for (name, kind), data in tensors.items()
        ]
    }


def test_plain_json_and_typed_contents(small_server):
    expected = pytest.approx(predict(small_server, PHOTO).axial_length_mm, abs=1e-5)
    body = plain_request(PHOTO, FACE) | {"parameters": {"allow_refusals": True}}
    url = f"{small_server.url()}/v2/models/fundus/versions/1/infer"
    assert requests.post(url, json=body, timeout=30).json()["outputs"][0]["data"] == [
        expected,
        "NaN",
    ]
    escaped = json.dumps({"id": 'a"b'} | body).replace("/", "\\/")
    reply = requests.post(url, escaped, timeout=30).json()
    assert (reply["id"], reply["outputs"][0]["data"]) == ('a"b', [expected, "NaN"])
    request = service_pb2.ModelInferRequest(model_name="fundus")
    request.inputs.add(
        name="photo", datatype="BYTES", shape=[1], contents={"bytes_contents": [dicom()]}
    )
    stub = service_pb2_grpc.GRPCInferenceServiceStub(small_server.channel)
    assert stub.ModelInfer(request).outputs[0].contents.fp32_contents == [expected]
    for raw in (b"", b"\xff\xff\xff\xffshort", b"\x01\0\0\0long"):
        request.raw_input_contents[:] = [raw]
        with pytest.raises(grpc.RpcError, match="does not fit its shape"):
            stub.ModelInfer(request)


def binary(size, shape=1):
    tensor = {"name": "photo", "datatype": "BYTES", "shape": [shape]}
    return json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": size}}]})


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ("", {}, 400),
        ("[" * 100_000, {}, 400),
        ('{"inputs": 3}', {}, 400),
        (json.dumps(plain_request(b"x")).replace("eA==", "no base64!"), {}, 400),
        (binary(9), {}, 400),
        (binary(-1), {}, 400),
        (binary(0, -1), {}, 422),
        (binary(0), {"Inference-Header-Content-Length": "9999"}, 400),
        (binary(0), {"Content-Encoding": "gzip"}, 400),
        (json.dumps({"inputs": [0] * 30_000}), {}, 413),
    ],
    ids=range(10),
)
def test_a_bad_body_gets_the_protocols_error(small_server, body, headers, status):
    reply = requests.post(
        f"{small_server.url()}/v2/models/fundus/infer", body, headers=headers, timeout=30
    )
    assert (reply.status_code, list(reply.json())) == (status, ["error"])


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_tokens_the_audit_log_and_the_queue_hold_here_too(small, protocol, tmp_path):
    (tmp_path / "tokens").write_text(f"station {TOKEN}\n")
    options = (
        "--tokens",
        tmp_path / "tokens",
        "--audit-log",
        tmp_path / "audit",
        "--queue-requests=2",
    )
    with serve("--model", small[1], "--http=127.0.0.1:0", *options) as server:
        triton = Triton(server, protocol)
        assert triton.client.is_server_ready()
        for call in (
            lambda: triton.infer([PHOTO]),
            lambda: triton.client.get_model_config("fundus"),
        ):
            with pytest.raises(InferenceServerException, match="UNAUTHENTICATED"):
                call()
        headers = {"authorization": f"Bearer {TOKEN}"}
        result = triton.infer([PHOTO] * 20, [55] * 20, ["F"] * 20, headers=headers)
        assert len(set(result.as_numpy("axial_length_mm"))) == 1
    lines = [json.loads(line) for line in (tmp_path / "audit").read_text().splitlines()]
    assert [line["outcome"] for line in lines] == ["UNAUTHENTICATED"] * 2 + ["OK"] * 20
    assert {(line["caller"], line["transport"]) for line in lines[2:]} == {("station", protocol)}


@pytest.mark.skipif(not perf_analyzer.FOLDER.exists(), reason="perf_analyzer is not installed")
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_perf_analyzer_drives_it(small_server, protocol):
    address = Triton(small_server, protocol).address
    row = perf_analyzer.analyze(protocol, address, [PHOTO], "--request-count=20")
    assert float(row["Inferences/Second"]) > 0
