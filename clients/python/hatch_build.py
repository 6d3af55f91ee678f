"""Generates the wire's modules from the checkout's proto folder, so that they cannot go stale."""

import tempfile
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateMessages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.generated = tempfile.TemporaryDirectory()
        protos = Path(self.root).parents[1] / "proto"
        flags = [f"--{kind}_out={self.generated.name}" for kind in ("python", "pyi", "grpc_python")]
        sources = [str(path) for path in (protos / "oculax").rglob("*.proto")]
        if protoc.main(["protoc", f"-I{protos}", *flags, *sources]) != 0:
            raise RuntimeError(f"The files in {protos} cannot be compiled.")
        build_data["force_include"][f"{self.generated.name}/oculax/v1"] = "oculax/v1"
