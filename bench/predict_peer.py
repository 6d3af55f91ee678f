"""One photo in one command, on ONNX Runtime: python bench/predict_peer.py MODEL.onnx PHOTO"""

import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from pillow_input import prepare

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = len(os.sched_getaffinity(0))
session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
image = prepare(Path(sys.argv[2]).read_bytes(), reduced=True)
print(session.run(None, {"image": image, "covariates": np.zeros((1, 2), np.float32)}))
