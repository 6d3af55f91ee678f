from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

from oculax.errors import OculaxError
from oculax.v1 import common_pb2, fundus_pb2

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

NUMBERS = (
    "axial_length_mm",
    "interval_low_mm",
    "interval_high_mm",
    "long_eye_probability",
    "age_sex_length_mm",
)


@dataclass(frozen=True)
class Estimate:
    """A length with its 95% interval. Show `model.evidence` beside it."""

    id: Any
    axial_length_mm: float
    interval_low_mm: float
    interval_high_mm: float
    long_eye_probability: float
    age_sex_length_mm: float | None
    warnings: tuple[str, ...]
    model: common_pb2.Model
    reply: fundus_pb2.Estimate = field(repr=False)  # With every other field of the API.

    @classmethod
    def of(cls, reply: fundus_pb2.Estimate, id: Any) -> "Self":
        return cls(
            id,
            reply.axial_length_mm,
            reply.interval_low_mm,
            reply.interval_high_mm,
            reply.long_eye_probability,
            reply.age_sex_length_mm if reply.HasField("age_sex_length_mm") else None,
            tuple(reply.warnings),
            reply.model,
            reply,
        )

    def _headline(self) -> str:
        interval = f"95% interval {self.interval_low_mm:.1f} to {self.interval_high_mm:.1f}"
        return f"{self.axial_length_mm:.1f} mm, estimated ({interval})"

    def __repr__(self) -> str:
        return f"<Estimate {self._headline()} by {self.model.name}>"

    def __str__(self) -> str:
        model = f"Model {self.model.name}: {self.model.evidence}"
        return "\n".join([self._headline(), *self.warnings, model])

    def _repr_html_(self) -> str:
        pictures = (
            ("jpeg", self.reply.crop_jpeg, "What the model saw"),
            ("png", self.reply.heatmap.crop_overlay_png, "What the estimate rests on"),
        )
        images = " ".join(
            f'<img src="data:image/{kind};base64,{b64encode(content).decode()}" alt="{words}">'
            for kind, content, words in pictures
            if content
        )
        headline, *notes = (escape(line) for line in str(self).splitlines())
        paragraphs = "".join(f"<p><small>{note}</small></p>" for note in notes)
        return f"<div>{images}<p>{escape(str(self.id))} <b>{headline}</b></p>{paragraphs}</div>"


class Explanation(Estimate):
    @property
    def heatmap(self) -> fundus_pb2.Heatmap:
        return self.reply.heatmap


def to_frame(results: Iterable[Estimate | OculaxError]) -> "pd.DataFrame":
    """A row for each photo. One without an estimate has NaN for its numbers, and a reason."""
    import pandas as pd  # It takes longer to import than a photo does to answer.

    rows: list[dict[str, object]] = []
    for result in results:
        if isinstance(result, OculaxError):
            refusal = {"refusal_reason": result.reason, "refusal_message": result.message}
            rows.append({"id": result.id, **refusal})
            continue
        numbers = {name: getattr(result, name) for name in NUMBERS}
        model = {"model": result.model.name, "evidence": result.model.evidence}
        rows.append({"id": result.id, **numbers, "warnings": " ".join(result.warnings), **model})
    texts = ["warnings", "refusal_reason", "refusal_message", "model", "evidence"]
    types = dict.fromkeys(NUMBERS, "float") | dict.fromkeys(texts, "string")
    return pd.DataFrame(rows, columns=["id", *types]).astype(types)
