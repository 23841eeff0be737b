"""One task on several ranks."""

from typing import Any

import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from diffpalm.pixels import send
from diffpalm.training.task import Task


def distribute(task: Task) -> nn.Module:
    for name in task.tables():
        dist.broadcast(task.get_parameter(name).detach(), 0)
    DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(task, task.tables())
    return DistributedDataParallel(task)


def average_tables(task: Task, batch: Any) -> None:
    """DDP would send the whole of each table's gradient, which is zero in all other rows."""
    for name in task.tables():
        gradient, used = task.get_parameter(name).grad, task.rows_used(batch)
        assert gradient is not None and used is not None
        rows = send(used, gradient.device)
        dist.all_reduce(part := gradient.index_select(0, rows))
        gradient.index_copy_(0, rows, part / dist.get_world_size())
