"""The paper's network in PyTorch and timm: the peer in benchmarks, and the reference in tests."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file, save_file

TIMM_NAMES = {"xception": "legacy_xception", "resnet18": "resnet18"}


class Regressor(torch.nn.Module):
    def __init__(self, backbone: str = "xception") -> None:
        super().__init__()
        self.backbone = timm.create_model(TIMM_NAMES[backbone], num_classes=0)
        width = self.backbone.num_features
        self.head = torch.nn.ModuleDict(
            {"norm": torch.nn.BatchNorm1d(width), "fc": torch.nn.Linear(width + 2, 1)}
        )

    def forward(self, image: Any, covariates: Any) -> Any:
        features = self.head["norm"](self.backbone(image))
        return self.head["fc"](torch.cat([features, covariates], 1)).squeeze(1)

    def save(self, path: Path) -> None:
        tensors = self.state_dict().items()
        save_file({name.removeprefix("backbone."): t.contiguous() for name, t in tensors}, path)

    def load(self, path: Path) -> None:
        tensors = load_file(path).items()
        self.load_state_dict(
            {n if n.startswith("head.") else f"backbone.{n}": t for n, t in tensors}
        )
