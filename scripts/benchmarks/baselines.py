"""Our networks trained as most research code would: float32, eager, and a DataLoader that prepares single images."""

import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from diffpalm.creases.extraction import crease_energy, strongest
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.losses import diffusion_loss
from diffpalm.diffusion.unet import Upsample
from diffpalm.recognition.margins import MarginClassifier
from diffpalm.recognition.recogniser import Recogniser

TO_NEG1_POS1 = [transforms.Grayscale(), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)]


def with_plain_upsampling(generator: Generator) -> Generator:
    """As the authors' code does it, by a convolution on doubled pixels."""
    for stage in generator.unet.up:
        if isinstance(stage[-1], Upsample):
            stage[-1] = nn.Sequential(nn.Upsample(scale_factor=2), stage[-1].conv)
    return generator


def with_creases(image: Tensor) -> Tensor:
    mask = strongest(crease_energy(image[None])).float()
    return torch.cat([image, 1 - 2 * nn.functional.interpolate(mask, image.shape[1:], mode="area")[0]])


def diffusion_rate(generator: Generator, folder: Path, batch_size: int, steps: int) -> float:
    def loss(both: Tensor, labels: Tensor) -> Tensor:
        clean, creases = both.split(1, dim=1)
        return diffusion_loss(
            generator, clean, creases, torch.randint(1000, (len(clean),)), torch.randn_like(clean)
        ).loss

    return _images_a_second(
        generator, loss, ImageFolder(folder, transforms.Compose([*TO_NEG1_POS1, with_creases])), batch_size, steps
    )


def recognition_rate(recogniser: Recogniser, folder: Path, batch_size: int, steps: int) -> float:
    images = ImageFolder(folder, transforms.Compose([transforms.RandAugment(4, 4), *TO_NEG1_POS1]))
    classifier = MarginClassifier(2 * len(images.classes), *recogniser.part_shape, "cosface", 24)
    model = nn.ModuleList([recogniser, classifier.to(next(recogniser.parameters()).device)])
    return _images_a_second(
        model, lambda x, labels: classifier(recogniser(x)[0], labels, 0.3).loss, images, batch_size, steps
    )


def _images_a_second(
    model: nn.Module, loss: Callable[[Tensor, Tensor], Tensor], images: ImageFolder, batch_size: int, steps: int
) -> float:
    device, optimiser = next(model.parameters()).device, torch.optim.AdamW(model.parameters())
    workers = 0 if device.type == "cpu" else min(os.cpu_count() or 1, 8)  # on a CPU they only take its cores
    loader = DataLoader(
        images, batch_size, shuffle=True, num_workers=workers, drop_last=True, persistent_workers=workers > 0
    )
    ends = []
    for batch in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), steps + 2):
        value = loss(*(tensor.to(device) for tensor in batch))
        value.backward()
        optimiser.step()
        optimiser.zero_grad()
        value.item()  # waits for a GPU
        ends.append(time.perf_counter())
    return steps * batch_size / (ends[-1] - ends[1])
