"""What the benchmarks and the system tests share: the built program, and a running server."""

import importlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

ROOT = Path(__file__).resolve().parent.parent
OCULAX = Path(os.environ.get("OCULAX_PROGRAM", ROOT / "build/bin/oculax"))
STARTER = ROOT / "build/share/oculax/starter-fundus.pt"


def run(*arguments: object, expect: int | None = 0) -> subprocess.CompletedProcess[str]:
    command = [str(argument) for argument in (OCULAX, *arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if expect not in (None, result.returncode):
        raise AssertionError(f"exit {result.returncode}:\n{result.stdout[-2000:]}{result.stderr}")
    return result


def run_json(*arguments: object, expect: int | None = 0) -> list[Any]:
    lines = run(*arguments, "--json", expect=expect).stdout.splitlines()
    return [json.loads(line) for line in lines]


def wire(module: str) -> ModuleType:
    """A generated module of the Python client, such as `fundus_pb2`. A bare GPU host has none."""
    return importlib.import_module(f"oculax.v1.{module}")


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    address: str
    log: Path
    channel: Any

    def stub(self, service: str) -> Any:
        return getattr(wire(f"{service.lower()}_pb2_grpc"), f"{service}Stub")(self.channel)

    def url(self, announced: str = "Open ") -> str:
        """The HTTP API's, or with "Metrics on " that port's."""
        return "/".join(self.log.read_text().split(announced)[1].split("/")[:3])

    def reload(self) -> None:
        done = self.log.read_text().count("Reloaded.")
        self.process.send_signal(signal.SIGHUP)
        while self.log.read_text().count("Reloaded.") == done:
            if self.process.poll() is not None:
                raise RuntimeError(self.log.read_text())
            time.sleep(0.01)

    def memory_mb(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024


@contextmanager
def serve(*arguments: object, prefix: tuple[str, ...] = ()) -> Iterator[Server]:
    listen = (
        [] if any(str(a).startswith("--listen") for a in arguments) else ["--listen=127.0.0.1:0"]
    )
    command = [str(word) for word in (*prefix, OCULAX, "serve", *listen, *arguments)]
    with tempfile.NamedTemporaryFile() as file, subprocess.Popen(command, stderr=file) as process:
        log = Path(file.name)
        try:
            while "Ready on " not in log.read_text():
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.01)
            address = re.findall(r'Ready on ([^\s"]+)', log.read_text())[0]
            with grpc.insecure_channel(address) as channel:
                yield Server(process, address, log, channel)
        finally:
            process.terminate()
