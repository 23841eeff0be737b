"""A forward and backward pass, recorded once as a CUDA graph. Small networks otherwise wait on Python's launches."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

_WARM_UP = 3  # passes in which libraries choose their kernels and fill their caches


class GraphedGradients:
    """`loss` must launch the same kernels for every batch, and never wait for the device."""

    def __init__(
        self,
        loss: Callable[[Sequence[Tensor]], Tensor],
        parameters: Iterable[nn.Parameter],
        example: Sequence[Tensor],
        device: torch.device,
    ) -> None:
        self._inputs, self._weights = [each.to(device) for each in example], [w for w in parameters if w.requires_grad]
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)

        def run() -> None:
            value = loss(self._inputs)
            gradients = torch.autograd.grad(value, self._weights, materialize_grads=True)
            # Fused optimisers want each gradient laid out as its weight is.
            self._gradients = [torch.empty_like(w).copy_(g) for w, g in zip(self._weights, gradients, strict=True)]
            self._loss = value.detach()

        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP):
                run()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(self._graph, stream=stream):
            run()

    def __call__(self, batch: Sequence[Tensor]) -> Tensor:
        """Set each weight's gradient, and return the loss."""
        for held, new in zip(self._inputs, batch, strict=True):
            held.copy_(new.contiguous().pin_memory(), non_blocking=True)
        self._graph.replay()
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            weight.grad = gradient
        return self._loss
