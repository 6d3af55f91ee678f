"""A cohort from Orthanc, beside a pynetdicom script: python bench/archive.py PHOTO_FOLDER

Half of the studies hold a photo, and half its length. Orthanc shares the cores.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import drawn_fundi
import numpy as np
import psutil
from comparison import print_heading, print_row, processor
from drawn_archive import FullOrthanc, lengths, photo
from harness import OCULAX, ROOT


def drawn(count: int) -> Iterator[bytes]:
    bases = [drawn_fundi.draw(24, True, np.random.default_rng(i))[0] for i in range(50)]
    for i in range(count):
        file = io.BytesIO()
        bases[i % 50].rotate(i // 50).save(file, "JPEG", quality=92, subsampling=1)
        yield file.getvalue()


def studies(jpegs: Iterator[bytes]) -> Iterator[Any]:
    for i, jpeg in enumerate(jpegs):
        day = f"{date(2020, 1, 1) + timedelta(i * 7 % 1500):%Y%m%d}"
        yield photo(jpeg, "R", day, PatientID=f"P{i}")
        yield lengths(22 + i % 400 / 100, None, day, PatientID=f"P{i}")


def measure(pacs: FullOrthanc, command: list[Any], out: Path) -> tuple[float, float, float, int]:
    """Seconds; Orthanc's processor seconds; the peak in MB; and the pairs."""
    orthanc = psutil.Process(pacs.process.pid)
    busy, start, peak = sum(orthanc.cpu_times()[:2]), time.perf_counter(), 0
    state = os.environ | {"XDG_STATE_HOME": str(out.parent)}
    quiet = subprocess.DEVNULL
    with psutil.Popen([*map(str, command), out], env=state, stdout=quiet, stderr=quiet) as client:
        while client.poll() is None:
            peak = max(peak, client.memory_info().rss)
            time.sleep(0.02)
    seconds = time.perf_counter() - start
    pairs = len((out / "cohort.csv").read_text().splitlines()) - 1
    return seconds, sum(orthanc.cpu_times()[:2]) - busy, peak / 2**20, pairs


def compare(name: str, jpegs: Iterator[bytes], *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder, FullOrthanc(Path(folder, "pacs")) as pacs:
        count = len(pacs.add(studies(jpegs)))
        ours = [OCULAX, "cohort", "pacs", *options, "--pacs"]
        move = ["--move-to", f"127.0.0.1:{pacs.move_port}"]
        commands = {
            "pynetdicom, C-GET": [sys.executable, ROOT / "bench/archive_peer.py", pacs.port],
            "oculax, C-GET": [*ours, pacs.addresses["dimse"], "--out"],
            "oculax, DICOMweb": [*ours, pacs.addresses["web"], "--out"],
            "oculax, C-MOVE": [*ours, pacs.addresses["dimse"], *move, "--out"],
        }
        peer_seconds = 0.0
        for i, (client, command) in enumerate(commands.items()):
            if "MOVE" in client and count > 1000:
                continue
            seconds, busy, megabytes, pairs = measure(pacs, command, Path(folder, str(i)))
            peer_seconds = peer_seconds or seconds
            figures = f"{count / seconds:.0f}", f"{peer_seconds / seconds:.1f}x", f"{busy:.1f}"
            print_row(
                f"{count} {name}", client, f"{seconds:.1f}", *figures, round(megabytes), pairs
            )


def main() -> None:
    os.environ["TCP_NODELAY"] = "1"  # Or Orthanc makes the peer wait 40 ms for each object.
    print(processor())
    print_heading("studies", "client", "s", "a second", "ratio", "Orthanc's CPU s", "MB", "pairs")
    real = sorted(Path(sys.argv[1]).glob("*OD.jpg"))[:100]
    compare("with 5 MP photos", (path.read_bytes() for path in real))
    for count in (500, 5000):
        compare("drawn", drawn(count), "--no-screen")


if __name__ == "__main__":
    main()
