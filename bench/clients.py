"""Times a prediction through each client: python bench/clients.py PHOTO_FOLDER

All run in this one Python process, so the first of each transport is the others' yardstick.
"""

import base64
import io
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import oculax
import perf_analyzer
import tritonclient.grpc
import tritonclient.http
from comparison import Contender, milliseconds, print_heading, print_row, processor, race, timed
from harness import Server, serve, wire
from interfaces import over_http
from PIL import Image
from urllib3 import encode_multipart_formdata


def predict(server: Server, photos: list[bytes]) -> Contender:
    call, request = server.stub("Fundus").Predict, wire("fundus_pb2").PredictRequest
    return timed(lambda i: call(request(photo=photos[i % len(photos)], age_years=60, sex=1)))


def triton(module: Any, address: str, photos: list[bytes]) -> Contender:
    client = module.InferenceServerClient(address)

    def infer(i: int) -> object:
        tensors = {
            ("photo", "BYTES"): np.array([photos[i % len(photos)]], object),
            ("age_years", "FP32"): np.array([60], np.float32),
            ("sex", "BYTES"): np.array(["F"], object),
        }
        inputs = [
            module.InferInput(name, [1], kind).set_data_from_numpy(array)
            for (name, kind), array in tensors.items()
        ]
        return client.infer("fundus", inputs)

    return timed(infer)


def in_json(photo: bytes) -> tuple[bytes, str]:
    tensors = [
        ("photo", "BYTES", base64.b64encode(photo).decode()),
        ("age_years", "FP32", 60),
        ("sex", "BYTES", "F"),
    ]
    inputs = [{"name": n, "datatype": kind, "shape": [1], "data": [v]} for n, kind, v in tensors]
    return json.dumps({"inputs": inputs}).encode(), "application/json"


def time_clients(server: Server, size: str, photos: list[bytes]) -> None:
    client, http = oculax.Client(server.address), server.url().removeprefix("http://")
    forms = [
        encode_multipart_formdata({"age_years": "60", "sex": "F", "photo": ("x", photo)})
        for photo in photos
    ]
    stream = timed(
        lambda _: list(client.predict_many(photos * 2, age_years=60, sex="F", progress=False))
    )
    over_grpc = {
        "`Predict`, by a generated stub": predict(server, photos),
        "Open Inference over gRPC": triton(tritonclient.grpc, server.address, photos),
        "`Client.predict`": timed(
            lambda i: client.predict(photos[i % len(photos)], age_years=60, sex="F")
        ),
        "`Client.predict_many`, a photo's share": lambda: stream() / (2 * len(photos)),
    }
    by_http = {
        "`/v1/fundus/predict`, as a form": over_http(server, "/v1/fundus/predict", forms),
        "Open Inference over HTTP, binary": triton(tritonclient.http, http, photos),
    }
    plain = [
        {"photo": base64.b64encode(photo).decode(), "age_years": 60, "sex": 1} for photo in photos
    ]
    by_json = {
        "`/v1/fundus/predict`, in JSON": over_http(
            server,
            "/v1/fundus/predict",
            [(json.dumps(body).encode(), "application/json") for body in plain],
        ),
        "Open Inference in JSON": over_http(
            server, "/v2/models/fundus/infer", list(map(in_json, photos))
        ),
    }
    for contenders in (over_grpc, by_http, by_json):
        times = race(contenders, 5)
        for name, time in times.items():
            print_row(
                size, name, milliseconds(time), f"{time / next(iter(times.values())) - 1:+.0%}"
            )
    for protocol, address in (("grpc", server.address), ("http", http)):
        row = perf_analyzer.analyze(protocol, address, photos, "--request-count=200")
        print_row(
            size, f"perf_analyzer, {protocol}", milliseconds(int(row["p50 latency"]) / 1000), ""
        )


def reduced(photo: bytes) -> bytes:
    file = io.BytesIO()
    Image.open(io.BytesIO(photo)).reduce(4).save(file, "JPEG", quality=92)
    return file.getvalue()


def main() -> None:
    photos = [path.read_bytes() for path in sorted(Path(sys.argv[1]).glob("*.jpg"))]
    print(processor())
    print_heading("photo", "client", "time", "added")
    with serve("--http=127.0.0.1:0") as server:
        time_clients(server, "5 MP", photos)
        time_clients(server, "0.3 MP", list(map(reduced, photos)))


if __name__ == "__main__":
    main()
