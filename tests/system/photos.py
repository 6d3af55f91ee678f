"""Test photos, made with Pillow from scikit-image's samples, and requests that carry them."""

import io
from functools import cache
from pathlib import Path

import grpc
import numpy as np
import pytest
import skimage
import torch
from harness import wire
from PIL import Image, ImageDraw, ImageOps

SAMPLES = Path(skimage.__file__).parent / "data"
RETINA = SAMPLES / "retina.jpg"
fundus = wire("fundus_pb2")


@cache
def retina(size=1411):
    return Image.open(RETINA).resize((size, size), Image.LANCZOS)


def sample(name):
    return Image.open(SAMPLES / name).convert("RGB")


def in_round_field(image, size=600):
    mask = Image.new("L", (size, size))
    ImageDraw.Draw(mask).ellipse((10, 10, size - 10, size - 10), 255)
    return Image.composite(ImageOps.fit(image, mask.size), Image.new("RGB", mask.size), mask)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **({"compress_level": 1} if kind == "PNG" else {}), **options)
    return file.getvalue()


def scaled(image):
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 127.5 - 1


def paper_cropped(size):
    """A photo whose crop under the paper's rule needs no resizing, and that crop."""
    side = round(size * 1824 / 1640)
    photo = retina(side)
    margin = (side - size) // 2
    return photo, photo.crop((margin, margin, margin + size, margin + size))


def request(photo, kind=fundus.PredictRequest, **fields):
    photo = photo if isinstance(photo, bytes) else encoded(photo)
    return kind(photo=photo, **{"age_years": 55, "sex": "SEX_MALE", **fields})


def predict(server, photo, **fields):
    return server.stub("Fundus").Predict(request(photo, **fields))


def explain(server, photo, **fields):
    return server.stub("Fundus").Explain(request(photo, fundus.ExplainRequest, **fields))


def reason_for(call, *arguments, **fields):
    """The reason for which a call is refused."""
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **fields)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    reason = dict(caught.value.trailing_metadata())["oculax-reason"]
    assert caught.value.details().startswith(f"{reason}: ")
    assert caught.value.details().endswith(".")
    return reason


def verdicts(server, photos):
    replies = server.stub("Fundus").PredictStream(request(photo) for photo in photos)
    names = wire("common_pb2").Refusal.Reason
    return [names.Name(r.refusal.reason) if r.HasField("refusal") else "OK" for r in replies]
