"""ONNX in and out, against PyTorch's exporter and ONNX Runtime in Python."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import requests
import timm
import torch
from conftest import make_card
from dicom_files import dataset, number_in, read, written
from dicom_peers import Archive, node, send, wait_until
from fundus_cohorts import card_of, report_of
from harness import STARTER, run, run_json, serve
from photos import (
    RETINA,
    encoded,
    explain,
    paper_cropped,
    predict,
    reason_for,
    retina,
    sample,
    scaled,
)
from PIL import Image, ImageChops

SIZE = 224
WHOLE = make_card("foreign", SIZE, crop="whole")
COVARIATES = torch.tensor([[-0.5, 1.0]])  # A man of 55.
PATIENT = ("--age=55", "--sex=M")


class Joined(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        torch.manual_seed(0)
        self.backbone = timm.create_model(name, num_classes=1)
        for module in self.modules():  # Or a deep network's random features would vanish.
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        image = scaled(retina(SIZE))
        with torch.no_grad():
            self.backbone(torch.cat([image, image.flip(1), image.flip(3) * 0.5]))

    def forward(self, image, covariates):
        return 24 + self.backbone(image).tanh() + covariates @ torch.tensor([[0.3], [0.5]])


class Tiny(torch.nn.Module):
    """Each colour, each half of the picture and each covariate moves it differently."""

    def __init__(self, forward):
        super().__init__()
        self.weight = torch.nn.Parameter(
            torch.linspace(-1, 2, 3 * 32 * 32).reshape(3, 32, 32) / 1000
        )
        self.run = forward

    def length(self, image):
        return 24 + (torch.nn.functional.avg_pool2d(image, 7) * self.weight).sum((1, 2, 3))

    def forward(self, *inputs):
        return self.run(self.length, *inputs)


def exported(folder, module, *inputs, **options):
    torch.onnx.export(module.eval(), inputs, folder / "theirs.onnx", verbose=False, **options)
    return folder / "theirs.onnx"


def wrap(theirs, card=WHOLE, expect=0):
    theirs.with_name("card.json").write_text(json.dumps(card))
    out = theirs.with_name("served.onnx")
    result = run(
        "model",
        "wrap",
        theirs,
        "--card",
        theirs.with_name("card.json"),
        "--out",
        out,
        expect=expect,
    )
    assert out.exists() == (expect == 0)
    return out if expect == 0 else result.stderr


def answer_of(model, *inputs):
    session = onnxruntime.InferenceSession(model)
    feed = {
        port.name: value.numpy() for port, value in zip(session.get_inputs(), inputs, strict=True)
    }
    return session.run(None, feed)[0]


def length_from(model, photo, folder, *options):
    photo.save(folder / "eye.png")
    return run_json("predict", folder / "eye.png", *PATIENT, "--model", model, *options)[0][
        "axial_length_mm"
    ]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The exporter leaves its weights in a second file."""
    module = Tiny(lambda length, image, both: length(image) + 0.3 * both[:, 0] + 0.5 * both[:, 1])
    theirs = exported(tmp_path_factory.mktemp("tiny"), module, scaled(retina(SIZE)), COVARIATES)
    assert theirs.with_suffix(".onnx.data").stat().st_size > 0
    return theirs


@pytest.fixture(scope="module")
def served(tiny, tmp_path_factory):
    folder = shutil.copytree(tiny.parent, tmp_path_factory.mktemp("served"), dirs_exist_ok=True)
    model = wrap(folder / tiny.name)
    (folder / "theirs.onnx.data").unlink()
    return model


@pytest.mark.parametrize("name", ["convnext_atto", "efficientnet_b0", "vit_tiny_patch16_224"])
def test_current_networks_give_onnx_runtimes_answer(name, tmp_path):
    photo, crop = paper_cropped(SIZE)
    batch = {0: torch.export.Dim("batch")}
    examples = (scaled(crop).repeat(2, 1, 1, 1), COVARIATES.repeat(2, 1))
    theirs = exported(tmp_path, Joined(name), *examples, dynamic_shapes=(batch, batch))
    expected = answer_of(theirs, scaled(crop), COVARIATES).item()
    assert abs(answer_of(theirs, scaled(crop).flip(1), COVARIATES).item() - expected) > 0.01
    model = wrap(theirs, make_card("foreign", SIZE, crop="paper"))
    assert length_from(model, photo, tmp_path) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("shape", [(SIZE, SIZE), (3 * SIZE, 2 * SIZE), (1000, 800), (300, 215)])
def test_the_whole_picture_is_squeezed_into_the_square(tiny, served, shape, tmp_path):
    photo = Image.new("RGB", shape)
    photo.paste(retina(shape[1]), (shape[0] - shape[1], 0))
    expected = answer_of(tiny, scaled(photo.resize((SIZE, SIZE), Image.BOX)), COVARIATES).item()
    assert length_from(served, photo, tmp_path) == pytest.approx(expected, abs=0.005)


IMAGE = scaled(retina(SIZE))
AGE, SEX = COVARIATES.T


@pytest.mark.parametrize(
    ("forward", "inputs", "names", "covariates"),
    [
        (lambda f, x: f(x), (IMAGE,), None, []),
        (lambda f, x: f(x), (IMAGE.repeat(3, 1, 1, 1),), None, []),
        (
            lambda f, x, a: f(x.permute(0, 3, 1, 2)) + a,
            (IMAGE.permute(0, 2, 3, 1), AGE),
            None,
            ["age"],
        ),
        (lambda f, x, a, s: f(x) + a + s / 4, (IMAGE, AGE, SEX), ["x", "age", "s"], ["age", "sex"]),
        (
            lambda f, s, a, x: f(x) + a + s / 4,
            (SEX[None], AGE[None], IMAGE),
            ["is_male", "patientAge", "x"],
            ["age", "sex"],
        ),
    ],
    ids=["alone", "fixed batch", "channels last", "apart", "named"],
)
def test_each_way_to_take_the_inputs(forward, inputs, names, covariates, tmp_path):
    module = Tiny(forward)
    theirs = exported(tmp_path, module, *(each.contiguous() for each in inputs), input_names=names)
    model = wrap(theirs, make_card("foreign", SIZE, crop="whole", covariates=covariates))
    expected = module(*inputs).flatten()[0].item()
    assert length_from(model, retina(SIZE), tmp_path) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("forward", "problem"),
    [
        (lambda f, x: f(x).repeat(2), "one length a photo"),
        (lambda f, x: (f(x), f(x) + 1), "has 2 outputs"),
        (lambda f, x: f(x).double(), "float32"),
        (lambda f, x: f(x) + 9 * torch.rand_like(f(x)), "evaluation mode"),
    ],
)
def test_a_model_that_gives_no_single_length_is_refused(forward, problem, tmp_path):
    theirs = exported(tmp_path, Tiny(forward), IMAGE)
    assert problem in wrap(theirs, make_card("foreign", SIZE, covariates=[]), expect=1)


def test_age_and_sex_are_never_told_apart_by_their_order(tmp_path):
    theirs = exported(tmp_path, Tiny(lambda f, x, a, s: f(x) + a - s), IMAGE, AGE, SEX)
    assert "named age and sex" in wrap(theirs, expect=1)


@pytest.mark.parametrize("side", [210, 1000])
@pytest.mark.parametrize("resize", ["bilinear", "bicubic", "opencv"])
def test_a_card_can_ask_for_other_filters(resize, side, tmp_path):
    """The network gives 20 mm, plus its picture's mean distance from Pillow's in levels."""
    noise = np.random.default_rng(0).integers(0, 24, (side // 3, side // 3, 3), np.uint8)
    photo = ImageChops.subtract(
        retina(side), Image.fromarray(noise).resize((side, side), Image.NEAREST)
    )
    pillows = {
        name: scaled(photo.resize((SIZE, SIZE), getattr(Image, name.upper())))
        for name in ("box", "bilinear", "bicubic")
    }
    if resize == "opencv":  # Without antialiasing, PyTorch's bilinear filter is OpenCV's.
        pillows = {
            "box": pillows["box"],
            resize: torch.nn.functional.interpolate(scaled(photo), SIZE, mode="bilinear"),
        }
    expected = pillows.pop(resize)
    module = Tiny(lambda _, image: 20 + 127.5 * (image - expected).abs().mean((1, 2, 3)))
    card = make_card("foreign", SIZE, crop="whole", resize=resize, covariates=[])
    length = length_from(wrap(exported(tmp_path, module, IMAGE), card), photo, tmp_path)
    # Pillow also rounds between its two passes, which alone is worth up to a quarter of a level.
    assert length < 20.25 < min(module(other).item() for other in pillows.values())


def test_a_card_that_does_not_fit_is_refused(tiny):
    assert '"calibraton"' in wrap(tiny, WHOLE | {"calibraton": {}}, expect=1)
    assert "by 255" in wrap(tiny, make_card("foreign", SIZE, pixel_mean=[124, 116, 104]), expect=1)
    assert "300 by 300" in wrap(tiny, make_card("foreign", 300), expect=1)
    assert "lists 0 covariates" in wrap(tiny, make_card("foreign", SIZE, covariates=[]), expect=1)
    assert "has 1 covariates" in wrap(
        tiny, make_card("foreign", SIZE, covariates=["age"]), expect=1
    )
    assert "model wrap" in run("predict", RETINA, *PATIENT, "--model", tiny, expect=1).stderr


def test_photos_allow_reduced_decoding_only_where_it_keeps_the_answer(tiny, tmp_path):
    (tmp_path / "photos").mkdir()
    for i in range(20):
        retina(1000).rotate(2 * i).save(tmp_path / f"photos/{i}.jpg", quality=95)

    def grain(length, image):
        return length(image) + 1000 * image.diff().abs().mean((1, 2, 3)) - 25

    for forward, verdict in ((lambda length, image: length(image), "on"), (grain, "off")):
        (folder := tmp_path / verdict).mkdir()
        (folder / "card.json").write_text(json.dumps(make_card("foreign", SIZE, covariates=[])))
        files = ("--card", folder / "card.json", "--out", folder / "served.onnx")
        theirs = exported(folder, Tiny(forward), IMAGE)
        printed = run("model", "wrap", theirs, *files, "--photos", tmp_path / "photos").stdout
        assert f"Reduced JPEG decoding: {verdict}." in printed
    theirs = exported(folder, Tiny(lambda length, image: length(image) - 24), IMAGE)
    result = run("model", "wrap", theirs, *files, "--photos", tmp_path / "photos", expect=1)
    assert "no lengths in mm" in result.stderr


def into_a_branch(model):
    """Moves the weights into a Constant within an If, where a search of the top would miss them."""
    [weights] = [tensor for tensor in model.graph.initializer if tensor.external_data]
    constant = onnx.helper.make_node("Constant", [], ["inner"], value=weights)
    output = onnx.helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, weights.dims)
    branch = onnx.helper.make_graph([constant], "branch", [], [output])
    choice = onnx.helper.make_node(
        "If", ["yes"], [weights.name], then_branch=branch, else_branch=branch
    )
    model.graph.node.insert(0, choice)
    model.graph.initializer.remove(weights)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "yes"))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "location", ["../outside.data", "{}/outside.data", "link", "../inside-too/data"]
)
def test_weights_outside_the_models_folder_are_refused(tiny, location, nested, tmp_path):
    for folder in ("inside", "inside-too"):
        (tmp_path / folder).mkdir()
    for copy in ("outside.data", "inside-too/data"):
        shutil.copy(tiny.with_suffix(".onnx.data"), tmp_path / copy)
    (tmp_path / "inside/link").symlink_to(tmp_path / "outside.data")
    model = onnx.load(tiny, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = location.format(tmp_path)
    if nested:
        into_a_branch(model)
    (tmp_path / "inside/theirs.onnx").write_bytes(model.SerializeToString())
    assert "outside its folder" in wrap(tmp_path / "inside/theirs.onnx", expect=1)


def test_missing_or_short_files_are_named(tiny, served, tmp_path):
    theirs = tmp_path / tiny.name
    shutil.copy(tiny, theirs)
    assert '"theirs.onnx.data", beside it' in wrap(theirs, expect=1)
    theirs.with_suffix(".onnx.data").write_bytes(b"short")
    assert "too short" in wrap(theirs, expect=1)
    theirs.write_bytes(served.read_bytes()[:-100])
    assert "cut short" in wrap(theirs, expect=1)


def test_a_served_file_may_not_reach_for_another(tiny, served):
    model = onnx.load(tiny, load_external_data=False)
    model.metadata_props.extend(onnx.load(served).metadata_props)
    (path := tiny.with_name("reaching.onnx")).write_bytes(model.SerializeToString())
    assert "another file" in run("predict", RETINA, *PATIENT, "--model", path, expect=1).stderr


def test_it_is_screened_has_intervals_and_says_why_it_has_no_heatmap(served):
    with serve("--model", served, "--http=127.0.0.1:0") as server:
        reply = predict(server, retina(600))
        assert reply.interval_high_mm - reply.axial_length_mm == pytest.approx(2.0)
        assert reply.anatomy.eye
        assert reason_for(predict, server, sample("astronaut.png")) == "NOT_FUNDUS"
        assert reason_for(explain, server, retina(600)) == "INVALID_INPUT"
        assert not explain(server, retina(600), heatmap_optional=True).HasField("heatmap")
        form = {"files": {"photo": encoded(retina(600))}, "data": {"age_years": 55, "sex": "M"}}
        card = requests.post(f"{server.url()}/page/heatmap", **form, timeout=30).text
        assert "they need gradients" in card
        assert '"answered":true' in card
        loaded = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "libonnxruntime" in loaded
    assert "libtorch" not in loaded
    assert "CPU only" in run("serve", "--model", served, "--device=cuda", expect=1).stderr


def test_it_writes_dicom_results_without_the_heatmap(served, tmp_path):
    photo = dataset()
    (tmp_path / "eye.dcm").write_bytes(written(photo))
    options = ("--model", served, "--dicom-research", "--dicom-out", tmp_path / "out")
    [reply] = run_json("predict", tmp_path / "eye.dcm", *options, "--report", tmp_path / "r.html")
    [report] = (tmp_path / "out").iterdir()
    assert number_in(read(report.read_bytes())) == pytest.approx(reply["axial_length_mm"], abs=0.06)
    with (
        Archive().start() as pacs,
        node(served, tmp_path / "spool", pacs.port, "--dicom-research") as server,
    ):
        assert send(server.port, photo) == [0]
        wait_until(lambda: pacs.kinds_for(photo) == ["SR"])


def test_calibrate_keeps_it_in_onnx_and_validate_scores_it(tiny, drawn, tmp_path):
    shutil.copytree(tiny.parent, tmp_path, dirs_exist_ok=True)
    theirs = wrap(tmp_path / tiny.name, make_card("foreign", SIZE, screen=False))
    site = tmp_path / "site.onnx"
    run("calibrate", "--model", theirs, "--cohort", drawn, "--out", site)
    onnx.checker.check_model(site)
    line = card_of(site)["calibration"]
    before, after = (
        pd.DataFrame(
            run_json("predict", "--cohort", drawn, "--model", model, "--extrapolate")
        ).axial_length_mm
        for model in (theirs, site)
    )
    assert list(after) == pytest.approx(list(line["slope"] * before + line["intercept_mm"]))
    run("validate", "--model", theirs, "--cohort", drawn, "--out", tmp_path / "check")
    assert list(report_of(tmp_path / "check/validation")[1].estimate) == pytest.approx(
        list(before), abs=1e-3
    )


@pytest.fixture
def calibrated(trained, drawn, tmp_path):
    run("calibrate", "--model", trained[1], "--cohort", drawn, "--out", tmp_path / "site.pt")
    return tmp_path / "site.pt"


@pytest.mark.parametrize("kind", ["starter", "xception", "calibrated"])
def test_an_export_agrees_within_a_micrometre(kind, request, tmp_path):
    model = STARTER if kind == "starter" else request.getfixturevalue(kind)
    model = model[1] if kind == "xception" else model
    run("model", "export", model, "--onnx", tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    image = scaled(retina(card_of(model)["input"]["size"]))
    images = torch.cat([image, image.flip(3) * 0.7, image.flip(1)])
    covariates = torch.tensor([[-2.0, 1], [0, 0], [1.5, 1]])
    expected = torch.jit.load(model)(images, covariates).numpy()
    assert np.ptp(expected) > 0.1
    assert answer_of(tmp_path / "out.onnx", images, covariates) == pytest.approx(expected, abs=1e-3)


def test_an_export_gives_the_servers_length_and_can_be_wrapped_again(small, tmp_path):
    files = ("--onnx", tmp_path / "theirs.onnx", "--card", tmp_path / "own.json")
    run("model", "export", small[1], *files)
    card = json.loads((tmp_path / "own.json").read_text()) | {"backbone": "foreign"}
    again = length_from(wrap(tmp_path / "theirs.onnx", card), retina(600), tmp_path)
    assert again == pytest.approx(length_from(small[1], retina(600), tmp_path), abs=1e-3)
    assert "--onnx" in run("model", "export", small[1], expect=2).stderr
