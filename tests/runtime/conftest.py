"""A stand-in for a GPU: CPU tensors that say they are on cuda:0, and raise where CUDA would."""

from collections import Counter

import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda:0")
MOVES = {"to", "cpu", "as_tensor"}
TAKE_BOTH = {"to", "copy_", "expand_as", "view_as", "__set__", "_has_compatible_shallow_copy_type"}
READS = {"item", "tolist", "cpu", "nonzero", "unique", "__bool__", "__float__", "__int__", "__index__", "__format__"}
INDEXING = {"__getitem__", "__setitem__"}


def is_on_card(value):
    return isinstance(value, Tensor) and getattr(value.untyped_storage(), "on_card", False)


def device_named(value):
    is_name = isinstance(value, torch.device) or (isinstance(value, str) and value in ("cpu", "cuda", "cuda:0"))
    return str(value).partition(":")[0] if is_name else None


class Card(torch.overrides.TorchFunctionMode):
    """`waits` counts the calls in which a host would wait for the card, by name."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name == "__get__" and is_on_card(args[0]):
            claims = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if function.__self__.__name__ in claims:
                return claims[function.__self__.__name__]
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs)
        if name == "pin_memory":
            return args[0]
        leaves = tree_leaves((args, kwargs))
        tensors, named = [x for x in leaves if isinstance(x, Tensor)], set(map(device_named, leaves))
        from_card = any(map(is_on_card, tensors))
        if from_card:
            self._check(name, args, tensors)
        to_card = "cuda" in named or (from_card and name != "cpu" and "cpu" not in named)
        if name == "to" and isinstance(args[-1], Tensor):
            to_card = is_on_card(args[-1])
        assert not (to_card and kwargs.get("generator")), f"{name} draws on the card from a CPU generator"
        uploads = name in ("tensor", "new_tensor") or (name in MOVES and not is_on_card(args[0]))
        if to_card and uploads and not kwargs.get("non_blocking"):
            self.waits[name] += 1

        args, kwargs = tree_map(lambda x: "cpu" if device_named(x) else x, (args, kwargs))
        result = function(*args, **kwargs)
        if name in MOVES and is_on_card(result) != to_card:
            result = result.clone()
        for each in (
            () if name in ("copy_", "__set__") else tree_leaves(list(result) if isinstance(result, tuple) else result)
        ):
            if isinstance(each, Tensor):
                each.untyped_storage().on_card = to_card
        return result

    def _check(self, name, args, tensors):
        assert name not in ("numpy", "__array__"), "numpy cannot read the card"
        self.waits[name] += name in READS
        if name in INDEXING:
            indices = [x for x in tree_leaves(args[1]) if isinstance(x, Tensor)]
            assert is_on_card(args[0]) or not any(is_on_card(x) and x.ndim for x in indices), "an index on the card"
            self.waits[name] += any(x.dtype == torch.bool or is_on_card(x) != bool(x.ndim) for x in indices)
        elif name not in TAKE_BOTH:
            assert all(is_on_card(x) or not x.ndim for x in tensors), f"{name} mixes devices"


@pytest.fixture
def card(monkeypatch):
    answers = {"device_count": 1, "set_device": None, "get_device_capability": (9, 0), "mem_get_info": (10**8,) * 2}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    for name in ("allow_tf32", "benchmark"):
        monkeypatch.setattr(torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
    with Card() as mode:
        yield mode
