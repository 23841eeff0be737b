"""A recogniser as one ONNX file, preprocessing included, checked against PyTorch."""

import importlib.util
import logging
import sys
import warnings
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.errors import require
from diffpalm.extras import import_extra
from diffpalm.recognition.recogniser import Recogniser

TOLERANCE = 1e-4
# Pillow's fixed-point weights. A pale palm has few grey levels, so their rounding shows in its embedding.
_LUMA = torch.tensor([19595.0, 38470.0, 7471.0]).view(3, 1, 1)


class FromPixels(nn.Module):
    """uint8 RGB (N, H, W, 3) of any size to unit embeddings, by the steps of the image reader."""

    def __init__(self, recogniser: Recogniser) -> None:
        super().__init__()
        self.recogniser = recogniser

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.permute(0, 3, 1, 2).float()
        if self.recogniser.shape[0] == 1:
            pixels = ((pixels * _LUMA).sum(1, keepdim=True) / 2**16 + 0.5).floor()
        pixels = F.interpolate(pixels, self.recogniser.shape[1:], mode="bicubic", antialias=True)
        return self.recogniser.embed(pixels / 127.5 - 1)


def export_onnx(recogniser: Recogniser, metadata: dict[str, str]) -> tuple[bytes, float]:
    """The file's bytes, and its largest difference from PyTorch in onnxruntime."""
    require(
        sys.version_info < (3, 15) or importlib.util.find_spec("onnxruntime"),
        "an ONNX export is checked in onnxruntime, which has no build for Python 3.15: export under Python 3.14",
    )
    onnxruntime, _ = import_extra("onnxruntime", "onnx"), import_extra("onnxscript", "onnx")
    network, size = FromPixels(recogniser).eval(), recogniser.spec.size
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            network,
            (torch.zeros(2, size + 7, size + 9, 3, dtype=torch.uint8),),
            input_names=["images"],
            output_names=["embeddings"],
            dynamic_shapes=({0: "batch", 1: "height", 2: "width"},),
            dynamo=True,
            verbose=False,
        )
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths in them
    program.model.metadata_props.update(metadata)
    contents = program.model_proto.SerializeToString()

    session, rng = onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"]), np.random.default_rng(0)
    error = 0.0
    for shape in ((1, size, size), (3, 2 * size + 5, 2 * size), (5, size - 9, size - 9)):
        images = rng.integers(256, size=(*shape, 3), dtype=np.uint8)
        with torch.no_grad():
            gap = np.abs(session.run(None, {"images": images})[0] - network(torch.from_numpy(images)).numpy()).max()
        require(gap <= TOLERANCE, f"the ONNX model differs from PyTorch by {gap:.1e}, so it was not written")
        error = max(error, float(gap))
    return contents, error
