"""The checkpoint that the Diff-Palm authors released, as one of our generators."""

import re
from collections.abc import Mapping

from torch import Tensor

_OUR_NAMES = {
    "time_embed": "time",
    "input_blocks": "down",
    "middle_block": "middle",
    "output_blocks": "up",
    "in_layers.0": "norm1",
    "in_layers.2": "conv1",
    "emb_layers.1": "modulation",
    "out_layers.0": "norm2",
    "out_layers.3": "conv2",
    "skip_connection": "shortcut",
    "proj_out": "project",
    ".op": "",
}


def rename_tensors(released: Mapping[str, Tensor]) -> dict[str, Tensor]:
    pattern = re.compile("|".join(map(re.escape, _OUR_NAMES)))
    renamed = {"unet." + pattern.sub(lambda match: _OUR_NAMES[match[0]], name): x for name, x in released.items()}
    # Their attention uses 1-d convolutions where ours are 1×1.
    return {name: x[..., None] if x.ndim == 3 else x for name, x in renamed.items()}
