"""Why an NVIDIA card that is present cannot be used."""

import os
import warnings
from pathlib import Path

import torch

_CARDS = Path("/dev")
_OLDER_WHEEL = "install torch 2.14 for CUDA 12.6, as docs/gpus.md shows"


def why_unusable() -> str | None:
    """None if there is a usable card, or none at all."""
    with warnings.catch_warnings(action="ignore"):  # torch's own remarks run to many lines
        if torch.cuda.is_available():
            built = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
            major, minor = torch.cuda.get_device_capability()
            too_old = built and 10 * major + minor < min(built)
            return f"this torch has no kernels for {torch.cuda.get_device_name()}: {_OLDER_WHEEL}" if too_old else None
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    if hidden or not any(_CARDS.glob("nvidia[0-9]*")):
        return None
    if not torch.version.cuda:
        return "there is an NVIDIA card, but this torch was built without CUDA: see docs/gpus.md"
    return f"the NVIDIA driver cannot run this torch's CUDA {torch.version.cuda}: update it, or {_OLDER_WHEEL}"
