"""Train and bundle the small network that tells upright palm ROIs from rotated ones, backs, hands and other pictures.

Each dataset is FOLDER, FOLDER:IDENTITIES or FOLDER:IDENTITIES:ROTATE, and all are drawn equally often. The other
pictures are drawn here. The photos are also cropped, roughly, so it needs a landmarker.
"""

import argparse
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from named_sets import open_named
from rough_crops import rough_frame

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import Stored, save_model
from diffpalm.artifacts.paths import ASSETS, PALM_CHECK_FILE
from diffpalm.composer import load_config
from diffpalm.cropping.cropper import find_landmarker, make_cropper
from diffpalm.data.images import read_photo
from diffpalm.diffusion.spectrum import idct
from diffpalm.pixels import to_bytes, to_neg1_pos1
from diffpalm.recognition.augmentation import augment, draws_needed
from diffpalm.recognition.config import AugmentConfig
from diffpalm.recognition.orientation import orient_each
from diffpalm.recognition.palm_check import BACK, NO_PALM, WHOLE_HAND, PalmCheck, PalmCheckSpec
from diffpalm.runtime.device import start_runtime
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.config import TrainRecogConfig
from diffpalm.training.loop import Trainer
from diffpalm.training.nuisances import covered, photographed, relit
from diffpalm.training.task import Task, Validator

SIDE = 64
CAMERAS = AugmentConfig(turn=20, shift=0.12, scale=0.2, warp=0.02, light=0.6, blur=1, noise=0.12)


def noise(rng: np.random.Generator) -> np.ndarray:
    """From white to smoother than any palm."""
    rows, columns = np.mgrid[:SIDE, :SIDE] * np.exp(rng.normal(0, 0.3, (2, 1, 1)))
    radius = np.hypot(rows, columns) + 1
    amplitude = radius ** -rng.uniform(0, 2.5) if rng.random() < 0.6 else np.exp(-((radius * rng.uniform(0, 0.2)) ** 2))
    return idct(torch.from_numpy(amplitude * rng.normal(size=radius.shape)).float()[None, None])[0, 0].numpy()


def waves(rng: np.random.Generator) -> np.ndarray:
    """Gradients, stripes and checks."""
    phases = np.tensordot(rng.normal(0, 10 ** rng.uniform(-2.2, 0), (2, 2)), np.mgrid[:SIDE, :SIDE], 1) + rng.uniform(
        0, 6
    )
    pattern = np.sin(phases[: rng.integers(1, 3)]).prod(axis=0)
    return np.sign(pattern) if rng.random() < 0.4 else pattern


def shapes(rng: np.random.Generator) -> np.ndarray:
    """Hard-edged objects, strokes and text, with or without a texture."""
    canvas = np.full((2 * SIDE, 2 * SIDE), rng.integers(256), np.uint8)
    for _ in range(int(2 ** rng.uniform(0, 6))):
        (start, end), shade = rng.integers(-10, 2 * SIDE + 10, (2, 2)).tolist(), (int(rng.integers(256)),)
        match rng.integers(4):
            case 0:
                cv2.rectangle(canvas, start, end, shade, -1)
            case 1:
                cv2.ellipse(canvas, start, rng.integers(2, 50, 2).tolist(), rng.uniform(0, 180), 0, 360, shade, -1)
            case 2:
                cv2.line(canvas, start, end, shade, int(rng.integers(1, 16)))
            case 3:
                cv2.putText(canvas, str(rng.integers(10**9)), start, 0, rng.uniform(0.3, 1.5), shade, 1)
    texture = noise(rng)
    return (
        cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        + rng.choice([0, 3, 10]) * texture / texture.std()
    )


def not_a_palm(rng: np.random.Generator) -> np.ndarray:
    picture = (noise, noise, waves, shapes, shapes)[rng.integers(5)](rng)
    contrast = rng.choice([0, rng.uniform(0.5, 5), rng.uniform(5, 60)], p=[0.03, 0.17, 0.8])
    pixels = rng.uniform(50, 200) + contrast * (picture - picture.mean()) / (picture.std() + 1e-9)
    return pixels.round().clip(0, 255).astype(np.uint8)[None]


def reframed(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A hand photo (1, H, W) from nearer or farther, at any angle, and half of the time on another background."""
    photo = photo[0]
    if rng.random() < 0.5:
        bright = photo > cv2.threshold(photo, 0, 255, cv2.THRESH_OTSU)[0]
        is_hand = bright if bright[SIDE // 2 : -SIDE // 2, SIDE // 2 : -SIDE // 2].mean() > 0.5 else ~bright
        background = cv2.resize(not_a_palm(rng)[0], photo.shape) * rng.choice([0.1, 1])
        photo = np.where(is_hand, photo, background).astype(np.uint8)
    matrix = cv2.getRotationMatrix2D((SIDE, SIDE), rng.uniform(-45, 45), rng.uniform(0.7, 1.4))
    moved = cv2.warpAffine(photo, matrix, photo.shape, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(moved, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[None]


def rough_rois(text: str, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """About `count` crops of a set of hand photos, in grey or in one colour, and half of them well placed."""
    paths, rois = open_named(text).paths, []
    crop = make_cropper(find_landmarker(os.environ.get("DIFFPALM_LANDMARKER")), SIDE)
    for path in paths:
        photo, (frame, _, rejection) = crop(read_photo(path))
        for _ in range(0 if rejection or not frame else -(-count // len(paths))):
            roi = rough_frame(frame, rng, rng.choice([0.3, 1.1])).cut(photo)
            rois.append((roi @ rng.dirichlet([0.6, 1.2, 0.4])).round().astype(np.uint8)[None])
    return rois


def degraded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(1, SIDE, SIDE) under the matcher's nuisances. Every class gets them, so they say nothing."""
    if rng.random() < 0.4:
        return image
    picture = cv2.resize(image[0].astype(np.float32), (2 * SIDE, 2 * SIDE), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.15:
        picture = relit(picture, np.zeros_like(picture), rng)
    picture = photographed(picture, rng, rng) if rng.random() < 0.6 else picture
    under, hidden = covered(picture, rng)
    picture = under if rng.random() < 0.6 and hidden.mean() < 0.5 else picture
    return cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA).round().clip(0, 255).astype(np.uint8)[None]


class PalmCheckTask(Task):
    def __init__(self, images: np.ndarray, classes: np.ndarray, weights: np.ndarray, batch_size: int) -> None:
        super().__init__()
        self.network, self.batch_size = PalmCheck(PalmCheckSpec(SIDE, [16, 32, 64, 96])), batch_size
        self.images, self.classes, self.weights = map(torch.from_numpy, (images, classes, weights))

    def make_batch(self, step: int, rows: slice) -> tuple[torch.Tensor, torch.Tensor]:
        stream, device = torch_stream(step), self.network.blur.device
        chosen = torch.multinomial(self.weights, self.batch_size, True, generator=stream)[rows]
        draws = torch.rand(self.batch_size, draws_needed(CAMERAS) + 3, generator=stream)[rows]
        plain = to_neg1_pos1(orient_each(self.images[chosen], (2 * draws[:, -1]).long()))
        changed = to_neg1_pos1(to_bytes(augment(plain, draws[:, :-3], CAMERAS)))
        images, turns = torch.where(draws[:, -2].view(-1, 1, 1, 1) < 0.8, changed, plain), (4 * draws[:, -3]).long()
        rng = np.random.default_rng([step, rows.start])
        turned = [np.rot90(image, int(k), (1, 2)) for image, k in zip(to_bytes(images), turns, strict=True)]
        images = to_neg1_pos1(np.stack([degraded(image, rng) for image in turned]), device)
        return images, torch.where(self.classes[chosen] == 0, turns, self.classes[chosen]).to(device)

    def forward(self, batch: tuple[torch.Tensor, torch.Tensor], progress: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(self.network(batch[0]), batch[1], label_smoothing=0.02)


def pixels(text: str, side: int) -> np.ndarray:
    palms = open_named(text)
    return np.stack([stretched_to_square(path, side, palms.rotate) for path in palms.balanced(3000).paths])


def stretched_to_square(path: Path, side: int, rotate: int) -> np.ndarray:
    grey = cv2.cvtColor(np.rot90(read_photo(path), -rotate // 90).copy(), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rois", nargs="+", required=True, help="real or generated palm ROIs")
    parser.add_argument("--hands", nargs="+", required=True, help="photos of whole hands, palm up")
    parser.add_argument("--backs", nargs="+", required=True, help="photos of the backs of hands")
    parser.add_argument("--steps", type=int, default=4000)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    hands = [pixels(text, 2 * SIDE) for text in arguments.hands + arguments.backs]
    groups = [(0, 0.42 / len(arguments.rois), pixels(text, SIDE)) for text in arguments.rois]
    groups += [(0, 0.23 / len(arguments.hands), rough_rois(text, 4000, rng)) for text in arguments.hands]
    groups += [(BACK, 0.13 / len(arguments.backs), rough_rois(text, 4000, rng)) for text in arguments.backs]
    groups += [(WHOLE_HAND, 0.09 / len(hands), [reframed(p, rng) for p in rng.choice(each, 1500)]) for each in hands]
    groups.append((NO_PALM, 0.13, [not_a_palm(rng) for _ in range(12_000)]))
    classes, shares, images = zip(*groups, strict=True)
    counts = np.array(list(map(len, images)))
    config = load_config("train_recog", TrainRecogConfig, {"batch_size": 64})
    torch.manual_seed(0)
    task = PalmCheckTask(np.concatenate(images), np.repeat(classes, counts), np.repeat(shares / counts, counts), 64)
    trainer = Trainer(task, Validator(), config.loop, arguments.steps, start_runtime(config.runtime))
    with tempfile.TemporaryDirectory() as folder:
        summary = trainer.run(Path(folder, PALM_CHECK_FILE), Lineage())
    save_model(ASSETS / PALM_CHECK_FILE, Stored(trainer.ema.network, training=summary), half=True)


if __name__ == "__main__":
    main()
