import os
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from oculax.channel import StrPath

if TYPE_CHECKING:
    import pandas as pd

# As a spreadsheet counts, below the headings.
FIRST_ROW = 2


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


def to_bytes(visits: "pd.DataFrame | StrPath") -> bytes:
    if isinstance(visits, str | os.PathLike):
        return Path(visits).expanduser().read_bytes()
    named = [name for name in visits.index.names if name is not None and name not in visits.columns]
    table = visits.reset_index(named) if named else visits
    return bytes(table.to_csv(index=False), "utf-8")


def from_csv(csv: str, visits: "pd.DataFrame | StrPath") -> "pd.DataFrame":
    """Each answer gets the index label of the row that it is about."""
    import pandas as pd  # It takes longer to import than a photo does to answer.

    answers = pd.read_csv(
        StringIO(csv),
        dtype={"patient_id": str},
        keep_default_na=False,
        na_values=[""],
        true_values=["yes"],
        false_values=["no"],
        low_memory=False,
    )
    # The CSV guards spreadsheets against an id that looks like a formula.
    answers["patient_id"] = answers["patient_id"].str.replace(r"^'(?=[=+@-])", "", regex=True)
    if not isinstance(visits, str | os.PathLike):
        # Without its names, which `patient_id` would otherwise be twice.
        answers.index = visits.index[answers["row"] - FIRST_ROW].set_names(
            [None] * visits.index.nlevels
        )
    return answers
