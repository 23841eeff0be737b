"""Independent random streams, each a function of a few integers."""

import numpy as np
import torch


def derive_seed(*keys: int) -> int:
    # The count goes first, since SeedSequence ignores trailing zeros.
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1, np.uint64)[0] >> 1)


def torch_stream(*keys: int) -> torch.Generator:
    return torch.Generator().manual_seed(derive_seed(*keys))
