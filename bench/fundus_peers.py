"""What a user would otherwise run: Pillow, then PyTorch, ONNX Runtime or OpenVINO; and Captum."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nncf
import numpy as np
import onnxruntime
import openvino
import torch
from captum.attr import IntegratedGradients
from onnxruntime import quantization
from torch_model import Regressor

CORES = len(os.sched_getaffinity(0))
COVARIATES: Any = np.zeros((1, 2), np.float32)
Network = Callable[[Any], object]


def load(weights: Path) -> Any:
    network = Regressor()
    network.load(weights)
    return network.eval().requires_grad_(False).to(memory_format=torch.channels_last)


def channels_last(image: Any) -> Any:
    return torch.from_numpy(image).contiguous(memory_format=torch.channels_last)


def eager(network: Any) -> Network:
    covariates = torch.from_numpy(COVARIATES)
    return torch.inference_mode()(lambda image: network(channels_last(image), covariates))  # type: ignore[no-any-return]


def captum(network: Any, internal_batch_size: int | None) -> Network:
    method = IntegratedGradients(network)
    covariates = torch.from_numpy(COVARIATES)
    return lambda image: method.attribute(
        (channels_last(image), covariates), internal_batch_size=internal_batch_size
    )


def convert(network: Any, samples: list[Any], folder: Path) -> None:
    """Writes the ONNX model, and each runtime's own static int8 form of it."""
    feeds = [{"image": image, "covariates": COVARIATES} for image in samples]
    example = (torch.from_numpy(samples[0]), torch.from_numpy(COVARIATES))
    torch.onnx.export(
        network, example, folder / "fp32.onnx", input_names=list(feeds[0]), dynamo=False
    )

    class Reader(quantization.CalibrationDataReader):
        left = iter(feeds)

        def get_next(self) -> Any:
            return next(self.left, None)

    quantization.quant_pre_process(
        folder / "fp32.onnx", folder / "prepared.onnx", skip_symbolic_shape=True
    )
    quantization.quantize_static(
        folder / "prepared.onnx",
        folder / "int8.onnx",
        Reader(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    model = openvino.Core().read_model(folder / "fp32.onnx")
    openvino.save_model(
        nncf.quantize(model, nncf.Dataset(feeds), subset_size=len(feeds)), folder / "int8.xml"
    )


def onnx_runtime(path: Path, cores: int = CORES) -> Network:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda image: session.run(None, dict(zip(names, (image, COVARIATES), strict=False)))


def open_vino(path: Path, cores: int = CORES) -> Network:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": cores}
    if cores < CORES:
        settings["ENABLE_CPU_PINNING"] = False  # Or every copy would take the first core.
    # It would take bf16 where the processor has it, and then fail if it is held to AVX2.
    if path.stem == "fp32" or "ONEDNN_MAX_CPU_ISA" in os.environ:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda image: request.infer([image, COVARIATES], share_inputs=True, share_outputs=True)
