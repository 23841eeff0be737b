"""One task on several ranks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from diffpalm.pixels import send
from diffpalm.recognition.margins import MarginClassifier
from diffpalm.runtime.device import Runtime
from diffpalm.training.task import Task


class ShardedCentres:
    """Class c's centre and its optimiser's moments lie on rank c mod world. Only a step's sampled classes travel."""

    def __init__(
        self, classifier: MarginClassifier, optimisers: Sequence[torch.optim.Optimizer], runtime: Runtime
    ) -> None:
        self.classifier, self.optimisers, self.runtime = classifier, optimisers, runtime
        self.classes = len(classifier.centres)
        dist.broadcast(classifier.centres.detach(), 0)
        for table in self._tables():
            table.data = table.data[runtime.rank :: runtime.world].clone()

    def gather(self, classes: Tensor) -> None:
        """Give the classifier these centres, which are the same on every rank, for the passes of one step."""
        centres, rank, world = self.classifier.centres.detach(), self.runtime.rank, self.runtime.world
        own = (classes % world == rank).nonzero()[:, 0]
        self._own, self._rows = (send(each, centres.device) for each in (own, classes[own] // world))
        gathered = centres.new_zeros(len(classes), *centres.shape[1:]).index_copy_(0, self._own, centres[self._rows])
        dist.all_reduce(gathered)
        self.classifier.gathered = gathered.requires_grad_()

    def average_gradient(self, loss_scale: float) -> Tensor:
        """Returns the gathered centres, whose gradient is then every rank's, to be clipped with the others."""
        gathered = self.classifier.gathered
        assert gathered is not None and gathered.grad is not None
        dist.all_reduce(gathered.grad.div_(loss_scale * self.runtime.world))
        return gathered

    def scatter_gradient(self) -> None:
        centres, gathered = self.classifier.centres, self.classifier.gathered
        assert gathered is not None and gathered.grad is not None
        centres.grad = torch.zeros_like(centres).index_copy_(0, self._rows, gathered.grad[self._own])

    @contextmanager
    def whole(self) -> Iterator[None]:
        """Rank 0 holds all classes meanwhile, on its CPU, so that any number of ranks can resume its checkpoint."""
        shards = [(table, table.data) for table in self._tables()]
        for table, shard in shards:
            if parts := self.runtime.gather(shard.cpu()):
                table.data = parts[0].new_empty(self.classes, *shard.shape[1:])
                for rank, part in enumerate(parts):
                    table.data[rank :: len(parts)] = part
        try:
            yield
        finally:
            for table, shard in shards:
                table.data = shard

    def _tables(self) -> list[Tensor]:
        centres = self.classifier.centres
        moments = (each for optimiser in self.optimisers for each in optimiser.state.get(centres, {}).values())
        return [centres, *(each for each in moments if each is not None and each.shape == centres.shape)]


def distribute(task: Task, shards: ShardedCentres | None) -> nn.Module:
    sharded = [name for name, weight in task.named_parameters() if shards and weight is shards.classifier.centres]
    DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(task, sharded)
    return DistributedDataParallel(task)
