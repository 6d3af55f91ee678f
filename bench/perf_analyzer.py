"""Runs Triton's load tester, which `make test` installs."""

import base64
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT

FOLDER = ROOT / ".env/perf_analyzer"
LIBRARIES = FOLDER / "x86_64-conda-linux-gnu/sysroot/lib64"
COMMAND = [
    *(f"{LIBRARIES}/ld-linux-x86-64.so.2", "--library-path", f"{LIBRARIES}:{sys.base_prefix}/lib"),
    f"{FOLDER}/wheel/perf_analyzer/bin/perf_analyzer",
]


def input_data(photos: list[bytes]) -> str:
    """Its base64 is of a whole raw tensor, in which each file follows its length."""
    raw = (len(photo).to_bytes(4, "little") + photo for photo in photos)
    steps = [
        {"photo": {"b64": base64.b64encode(each).decode()}, "age_years": [55.0], "sex": ["F"]}
        for each in raw
    ]
    return json.dumps({"data": steps})


def analyze(protocol: str, address: str, photos: list[bytes], *options: str) -> dict[str, str]:
    """The row of its report."""
    with tempfile.TemporaryDirectory() as name:
        data, report = Path(name, "input.json"), Path(name, "report.csv")
        data.write_text(input_data(photos))
        shapes = [f"--shape={tensor}:1" for tensor in ("photo", "age_years", "sex")]
        target = ["-m", "fundus", "-i", protocol, "-u", address, f"--input-data={data}"]
        subprocess.run(
            [*COMMAND, *target, *shapes, "-f", str(report), *options], check=True, stdout=sys.stderr
        )
        return next(csv.DictReader(report.read_text().splitlines()))
