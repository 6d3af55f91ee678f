"""What runs on the GPU host, from the smallest parts up: the first failure locates a fault."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from packing import BUILD, ROOT

EXCERPT = 800  # Characters, so that the summary fits a screen or two.
PYTHON = shlex.quote(sys.executable)
UNIT = "build/bin/unit_tests --gtest_filter="
SANITIZER = "compute-sanitizer --error-exitcode=1 --print-limit=5 --report-api-errors=no"
PHOTOS = "build/data/papila/photos"
PYTEST = f"{PYTHON} -m pytest -x --noconftest -p no:cacheprovider"

# Each has its most seconds, and a shell command.
STAGES = {
    "build": (
        180,
        'cmake -S scripts/gpu_host -B build/host -G Ninja -DTORCH_FOLDER="$TORCH_FOLDER"'
        " && cmake --build build/host -- -k 0",
    ),
    "kernels": (30, "build/bin/kernel_tests"),
    "starter": (60, f"{UNIT}'*Conformance*starter*cuda*'"),
    "timings": (120, f"{PYTHON} bench/gpu_tunings.py {PHOTOS}"),
    "profile": (90, f"{PYTHON} bench/gpu_profile.py {PHOTOS}"),
    "nvjpeg": (30, f"{UNIT}'JpegOffload.*:Nvjpeg.*-*Memory*'"),
    "conformance": (60, f"{UNIT}'*Conformance*cuda*-*starter*'"),
    "engines": (90, f"{UNIT}'Engines/Gpu.*:GpuRange.*:GpuShelf.*'"),
    "memory": (45, f"{UNIT}'GpuMemory.*:Nvjpeg.*Memory*'"),
    "server": (90, f"{PYTEST} tests/system/test_gpu.py"),
    "sanitizer": (
        60,
        f"{SANITIZER} build/bin/kernel_tests --gtest_brief=1"
        f" && {SANITIZER} --tool=racecheck --kernel-name=kns=oculax build/bin/kernel_tests"
        f" --gtest_brief=1 && {SANITIZER} {UNIT}'*unrounded_cuda_plain'",
    ),
    "table": (360, f"{PYTHON} bench/gpu.py {PHOTOS} --protoset build/fundus.protoset"),
}

# With the build, the limits of each add up to nine minutes at most.
ROUNDS = {
    "first": ["kernels", "starter", "timings", "profile", "nvjpeg"],
    "second": ["conformance", "engines", "memory", "server", "sanitizer"],
    "peers": ["table"],
}


class Job:
    """A command in a process group of its own, so that a timeout also ends its children."""

    def __init__(self, name: str, command: str, out: Path) -> None:
        self.log = out / f"{name}.log"
        torch = find_spec("torch")
        if torch is None or torch.origin is None:
            raise SystemExit("This Python has no PyTorch.")
        settings = {
            "OCULAX_DATA": str(BUILD / "data"),
            "OPENCV_IPP": "disabled",
            "OPENCV_LOG_LEVEL": "ERROR",
            "PYTHONUNBUFFERED": "1",
            "TORCH_FOLDER": str(Path(torch.origin).parent),
        }
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["bash", "-c", command],
                cwd=ROOT,
                env=os.environ | settings,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def finish(self, seconds: float) -> str:
        try:
            verdict = "FAILED" if self.process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "TIMED OUT"
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        skipped = verdict == "passed" and "SKIPPED" in self.output()
        return "SKIPPED TESTS" if skipped else verdict

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def excerpt(self) -> str:
        """From just before the first sign of trouble, or else the end."""
        text = self.output()
        trouble = re.search(r"Failure|error:|Invalid __|Race reported|Skipped", text)
        return text[max(0, trouble.start() - 200) :][:EXCERPT] if trouble else text[-EXCERPT:]


def run_stage(name: str, out: Path) -> bool:
    """Reports as it goes, since the host may be taken away at any time."""
    seconds, command = STAGES[name]
    started = time.monotonic()
    job = Job(name, command, out)
    verdict = job.finish(seconds)
    line = f"{name:<12}{time.monotonic() - started:4.0f} s  {verdict}"
    with (out / "summary.log").open("a") as summary:
        print(line, file=summary)
    table = "\n".join(re.findall(r"(?m)^\|.*", job.output()))
    print(line, table if verdict == "passed" else job.excerpt(), sep="\n", flush=True)
    return verdict == "passed"


def run(archive: Path, out: Path, names: list[str]) -> bool:
    if (BUILD / "CMakeCache.txt").exists():
        raise SystemExit("This would overwrite the build here. Run it in a copy of the checkout.")
    BUILD.mkdir(exist_ok=True)
    out.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xJf", archive, "-C", BUILD], check=True)
    # torch.compile takes minutes, so it begins to fill its cache during the build.
    warming = Job("warming", f"{PYTHON} bench/gpu_peers.py warm", out) if "table" in names else None
    passed = [run_stage("build", out)]  # Its failure stops nothing: the kernels need no LibTorch.
    if warming:
        warming.finish(0)
    passed += [run_stage(name, out) for name in names]
    return all(passed)
