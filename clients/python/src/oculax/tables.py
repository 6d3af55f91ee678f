import os
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from oculax.channel import StrPath

if TYPE_CHECKING:
    import pandas as pd

# As a spreadsheet counts, below the headings.
FIRST_ROW = 2
# Pandas would take these for numbers where they are empty.
TEXTS = ("patient_id", "notes", "queries", "refusal_reason", "refusal_message")


class TableOptions(TypedDict, total=False):
    """These are the options of `oculax child`."""

    population: Literal["east-asia", "western"]
    allow_extrapolation: bool
    measurement_sd_mm: float
    vertex_distance_mm: float
    columns: dict[str, str]
    date_order: Literal["dmy", "mdy"]
    male_code: int
    acuity: Literal["logmar", "decimal", "snellen"]
    sheet: str


def flattened(visits: "pd.DataFrame") -> "pd.DataFrame":
    named = [name for name in visits.index.names if name is not None and name not in visits.columns]
    return visits.reset_index(named) if named else visits


def to_bytes(visits: "pd.DataFrame | StrPath") -> bytes:
    if isinstance(visits, str | os.PathLike):
        return Path(visits).expanduser().read_bytes()
    return bytes(flattened(visits).to_csv(index=False), "utf-8")


def from_csv(csv: str, visits: "pd.DataFrame | StrPath") -> "pd.DataFrame":
    """Each answer gets the index label of the row that it is about."""
    import pandas as pd  # It takes longer to import than a photo does to answer.

    answers = pd.read_csv(
        StringIO(csv),
        dtype=dict.fromkeys(TEXTS, "string"),
        keep_default_na=False,
        na_values=[""],
        true_values=["yes"],
        false_values=["no"],
        low_memory=False,
    )
    # The CSV guards spreadsheets against an id that looks like a formula.
    answers["patient_id"] = answers["patient_id"].str.replace(r"^'(?=[=+@-])", "", regex=True)
    if not isinstance(visits, str | os.PathLike):
        rows = flattened(visits).iloc[answers["row"] - FIRST_ROW]
        if "patient_id" in rows:  # In the caller's own type, so that the two frames can be joined.
            answers["patient_id"] = rows["patient_id"].array
        # Without its names, which `patient_id` would otherwise be twice.
        labels = visits.index[answers["row"] - FIRST_ROW]
        answers.index = labels.set_names([None] * labels.nlevels)
    return answers
