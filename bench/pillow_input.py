"""The peers' way from a photo to the network's input."""

import io
from typing import Any

import numpy as np
from PIL import Image


def prepare(photo: bytes, reduced: bool = False) -> Any:
    """A fixed centre crop: the peers are spared finding the field and screening the photo."""
    image = Image.open(io.BytesIO(photo))
    if reduced:
        image.draft("RGB", (420, 420))
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    box = (left, top, left + side, top + side)
    pixels = np.asarray(image.resize((300, 300), Image.Resampling.BILINEAR, box, reducing_gap=2))
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32) / 127.5 - 1
