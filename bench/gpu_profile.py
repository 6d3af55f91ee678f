"""Time by kernel, from Nsight Compute: python bench/gpu_profile.py [--uncompressed] PHOTO_FOLDER

It runs kernels one at a time, so their sum is more than streams that overlap take.
"""

import csv
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from comparison import print_heading, print_row
from harness import OCULAX

NCU = ["ncu", "--csv", "--clock-control=none", "--cache-control=none", "--print-units=base"]
NCU += ["--profile-from-start=off", "--metrics=gpu__time_duration.sum"]
SHOWN = 10


def profile(program: list[str], work: str) -> None:
    report = subprocess.run(
        [*NCU, *program], input=f"{work} 0\n", stdout=subprocess.PIPE, text=True, check=True
    )
    times: dict[str, list[float]] = defaultdict(list)
    for row in csv.DictReader(line for line in report.stdout.splitlines() if line[:1] == '"'):
        name = re.sub(r".*::", "", row["Kernel Name"].split("(")[0])
        name = "cuBLASLt" if "Kernel" not in name else name
        microseconds = float(row["Metric Value"].replace(",", "")) / 1000
        times[name].append(microseconds)
        print(name, row["Grid Size"], f"{microseconds:.1f}")
    print_heading(f"kernel, in {work}", "launches", "microseconds")
    for name in sorted(times, key=lambda name: -sum(times[name]))[:SHOWN]:
        print_row(name[:60], len(times[name]), round(sum(times[name])))


def main() -> None:
    *flags, folder = sys.argv[1:]
    program = [OCULAX.with_name("time_cuda_engine"), *flags, min(Path(folder).glob("*.jpg"))]
    for work in ("network 64", "heatmap 50"):
        profile(list(map(str, program)), work)


if __name__ == "__main__":
    main()
