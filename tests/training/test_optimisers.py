from types import SimpleNamespace

import numpy as np
import pytest
import torch

from diffpalm.composer import load_config
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.training.config import TrainRecogConfig
from diffpalm.training.data import batch_indices
from diffpalm.training.ema import EMA
from diffpalm.training.muon import Muon, orthogonalise
from diffpalm.training.optimisers import build_optimisers, learning_rate
from diffpalm.training.task import Task


def test_the_rate_rises_holds_and_falls():
    config = SimpleNamespace(lr=2, warmup=0.1, cooldown=0.5, lr_drops=[])
    assert [learning_rate(config, progress) for progress in (0, 0.05, 0.3, 0.75, 1)] == pytest.approx(
        [0.02, 1.02, 2, 1, 0]
    )


def test_the_papers_rate_drops_after_epochs_7_and_15():
    config = SimpleNamespace(lr=0.1, warmup=0, cooldown=0, lr_drops=[0.35, 0.75])
    assert [learning_rate(config, epoch / 20) for epoch in range(20)] == pytest.approx(
        [0.1] * 7 + [0.01] * 8 + [0.001] * 5
    )


def test_the_average_forgets_its_start_at_once_and_later_keeps_its_decay():
    network = torch.nn.Linear(1, 1)
    average = EMA(network, 0.9999)
    network.bias.data.fill_(5)
    average.update(network, step=0)
    assert average.network.bias.item() == 5
    network.bias.data.fill_(1005)
    average.update(network, step=10**6)
    assert average.network.bias.item() == pytest.approx(5.1)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalising_keeps_directions_and_evens_out_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalise(100 * matrix, torch.float32) @ right.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-4, rtol=0)
    assert 0.65 < core.diag().min() < core.diag().max() < 1.25


def test_muon_steps_a_kernel_as_torch_steps_its_matrix():
    torch.manual_seed(0)
    kernel, matrix = torch.zeros(8, 4, 3, 3, requires_grad=True), torch.zeros(8, 36, requires_grad=True)
    ours, theirs = (
        Muon([kernel], 0.1, 0.5, torch.float32),
        torch.optim.Muon([matrix], 0.1, 0.5, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        kernel.grad = torch.randn_like(kernel)
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.05 * matrix.norm()


def test_batches_visit_every_image_once_an_epoch():
    drawn = np.concatenate([batch_indices(10, 4, step, seed=0) for step in range(5)])
    assert sorted(drawn[:10]) == sorted(drawn[10:]) == list(range(10))
    assert list(drawn[:10]) != list(drawn[10:])


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
@pytest.mark.parametrize("backbone", ["vit_t", "compact"])
def test_every_weight_is_decayed(optimizer, backbone):
    settings = {"backbone": backbone, "size": 36, "optimizer": optimizer, "lr": 0.5, "weight_decay": 0.2}
    config, task = load_config("train_recog", TrainRecogConfig, settings), Task()
    task.network = Recogniser(config.spec)
    before = [weight.clone() for weight in task.parameters()]
    for weight in task.parameters():
        weight.grad = torch.zeros_like(weight)
    for optimiser in build_optimisers(task, config.loop, torch.float32):
        optimiser.step()
    torch.testing.assert_close(list(task.parameters()), [0.9 * weight for weight in before])
