import json
import os
from pathlib import Path

import drawn_fundi
import pytest
import torch
from fundus_cohorts import TINY, train
from harness import run, serve
from photos import retina, scaled
from torch_model import Regressor


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """The default hash key goes here, and not into the user's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    return Path(os.environ["XDG_STATE_HOME"])


@pytest.fixture(scope="session")
def data():
    if "OCULAX_DATA" not in os.environ:
        pytest.skip("OCULAX_DATA is not set")
    return Path(os.environ["OCULAX_DATA"])


@pytest.fixture(scope="session")
def starter_server():
    with serve("--log-level", "debug", "--http=127.0.0.1:0") as server:
        yield server


def make_card(backbone="xception", size=300, **input_fields):
    return {
        "format_version": 1,
        "name": f"test-{backbone}",
        "evidence": "Random weights, for tests.",
        "backbone": backbone,
        "input": {
            "size": size,
            "crop": "field",
            "pixel_mean": [0.5, 0.5, 0.5],
            "pixel_sd": [0.5, 0.5, 0.5],
            "covariates": ["age", "sex"],
            "age_mean_years": 60,
            "age_sd_years": 10,
            "female": 0,
            "male": 1,
            **input_fields,
        },
        "age_range_years": [40, 90],
        "head": {"kind": "linear", "residual_quantiles_mm": [[0.025, -1.5], [0.975, 2.0]]},
    }


def random_regressor(backbone, size):
    """Random weights, with batch-norm statistics from photos so that every layer stays alive."""
    torch.manual_seed(0)
    network = Regressor(backbone)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d | torch.nn.BatchNorm1d):
            module.momentum = 1
            torch.nn.init.uniform_(module.weight, 0.5, 1.5)
            torch.nn.init.normal_(module.bias, 0.5, 0.2)
    image = scaled(retina(size))
    with torch.no_grad():
        images = torch.cat([image, image.flip(3) * 0.7, image.mT - 0.3, image.flip(1)])
        network.train()(images, torch.zeros(4, 2))
        network.head["norm"].running_var += 0.1 * network.head["norm"].running_var.mean()
        network.head["fc"].weight[0, -2:] = torch.tensor([-0.2, 0.5])
        network.head["fc"].bias.fill_(24)
    return network.eval().requires_grad_(False)


def import_model(folder, network, card):
    network.save(folder / "weights.safetensors")
    (folder / "card.json").write_text(json.dumps(card))
    run(
        "model",
        "import",
        "--weights",
        folder / "weights.safetensors",
        "--card",
        folder / "card.json",
        "--out",
        folder / "model.pt",
    )
    return folder / "model.pt"


def wrap_model(folder, module, card):
    module.save(folder / "theirs.pt")
    (folder / "card.json").write_text(json.dumps(card))
    run(
        "model",
        "wrap",
        folder / "theirs.pt",
        "--card",
        folder / "card.json",
        "--out",
        folder / "model.pt",
    )
    return folder / "model.pt"


@pytest.fixture(scope="session")
def xception(tmp_path_factory):
    """A timm network with a linear head, and the model file imported from its weights."""
    network = random_regressor("xception", 300)
    return network, import_model(tmp_path_factory.mktemp("xception"), network, make_card())


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """The same for a ResNet-18 at 96 pixels, where size does not matter."""
    network = random_regressor("resnet18", 96)
    folder = tmp_path_factory.mktemp("small")
    return network, import_model(folder, network, make_card("resnet18", 96))


@pytest.fixture(scope="session")
def small_server(small):
    with serve("--model", small[1], "--http=127.0.0.1:0") as server:
        yield server


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A table of 130 generated patients."""
    return drawn_fundi.cohort(tmp_path_factory.mktemp("drawn"), 130)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A table of 400 more, and the validated model that the default recipe makes of it."""
    table = drawn_fundi.cohort(tmp_path_factory.mktemp("trained"), 400, seed=1)
    model = table.with_name("site.pt")
    train(table, model, *TINY, "--init=none", "--epochs=8", "--description=Drawn eyes.")
    return table, model
