"""The CUDA engine alone, under each tuning: python bench/gpu_tunings.py [--uncompressed] PHOTOS"""

import subprocess
import sys
from pathlib import Path

from comparison import milliseconds, print_heading, print_row
from harness import OCULAX

WORK = ["network 64", "network 1", "heatmap 50"]
# Lanes, piece, gradient piece and early launch. The first is the default.
TUNINGS = ["3 16 32 1", "1 64 32 1", "2 32 16 1", "3 32 13 1", "4 16 9 1", "4 8 5 1", "3 16 32 0"]


def main() -> int:
    *flags, folder = sys.argv[1:]
    program = [str(OCULAX.with_name("time_cuda_engine")), *flags]
    program += map(str, sorted(Path(folder).glob("*.jpg"))[:4])
    print_heading("lanes, piece, gradient piece, early launch", *WORK)
    failures = 0
    for tuning in TUNINGS:  # Each in its own process, so that a fault loses one row.
        requests = "".join(f"{work} 0.2 {tuning}\n" for work in WORK)
        timer = subprocess.run(
            program, input=requests, stdout=subprocess.PIPE, text=True, check=False
        )
        failures += timer.returncode != 0
        print_row(tuning, *(milliseconds(float(line)) for line in timer.stdout.split()))
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
