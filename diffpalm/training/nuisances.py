"""What cameras and software do to a palm's picture, drawn at random to train the matcher and the palm check.

Pictures are float32 (H, W) from 0 to 255. Two that get generators in one state get the same treatment.
"""

import string

import cv2
import numpy as np

_INKS = 0.6  # share of overlays that are black or white


def smooth_field(side: int, knots: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of about unit deviation, with `knots` independent values along a side."""
    return cv2.resize(rng.standard_normal((knots, knots), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma) if sigma > 0.3 else picture


def relit(picture: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another day's look: lines deeper or fainter, blotches, and passing folds, which are `other` palm's lines."""
    side, shading = len(picture), blurred(picture, 4)
    detail, folds = picture - shading, other - blurred(other, 3)
    contrast = float(detail.std()) + 0.1
    detail = detail * np.exp(rng.uniform(0, 0.5) * smooth_field(side, 6, rng))
    detail += rng.uniform(0, 0.7) * contrast * folds / (folds.std() + 0.1) * smooth_field(side, 5, rng).clip(0)
    for knots, most in ((6, 3.0), (14, 1.5), (28, 0.9), (56, 0.6)):
        detail += most * rng.random() ** 2 * contrast * smooth_field(side, knots, rng)
    if rng.random() < 0.3:  # light from one side shades one bank of each crease
        along = rng.normal(0, 0.12, 2)
        detail += sum(along[axis] * cv2.Sobel(detail, -1, axis, 1 - axis) for axis in (0, 1))
    picture = shading + detail
    return (picture - picture.mean()) * min(1.3, 2 ** rng.uniform(1, 4.5) / contrast) + rng.uniform(70, 190)


def photographed(picture: np.ndarray, camera: np.random.Generator, rng: np.random.Generator) -> np.ndarray:
    """Vignette, blur, noise, clipping and JPEG. `camera` draws their strengths, and `rng` the noise itself."""
    side = len(picture)
    vignette, softness, grain, exposure, compression = camera.random(5)
    strength, power, sigma, gain, quality = camera.uniform((0.2, 1, 1.5, 1.1, 8), (1, 3, 4.5, 1.7, 70))
    contrast = float((picture - blurred(picture, 4)).std())
    if vignette < 0.25:
        radius = np.hypot(*(np.indices(picture.shape, np.float32) * 2 / (side - 1) - 1))
        picture = picture * (1 - strength * (radius / 1.3) ** (2 * power)).clip(0).astype(np.float32)
    picture = blurred(picture, sigma if softness > 0.88 else 2.2 * softness - 0.5)
    picture = picture + np.float32(0.7 * grain**2 * contrast) * rng.standard_normal(picture.shape, np.float32)
    pixels = (picture * (gain if exposure < 0.12 else 1)).round().clip(0, 255).astype(np.uint8)
    if compression < 0.35:
        pixels = np.asarray(cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1], 0))
    return pixels.astype(np.float32)


def covered(picture: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The picture under a mask, a border or a stamp, and where it was touched (bool)."""
    side = len(picture)
    is_surround = rng.random() < 0.45
    shape = (_surround if is_surround else _stamp)(2 * side, rng)
    alpha = cv2.resize(shape, (side, side), interpolation=int(rng.choice([cv2.INTER_AREA, cv2.INTER_NEAREST])))
    alpha = blurred(alpha.astype(np.float32) / 255, rng.choice([0, 0, 0, 0.7, 1.5 if is_surround else 0]))
    ink = np.full_like(picture, rng.choice([0, 255]) if rng.random() < _INKS else rng.uniform(0, 255))
    opacity = 1.0 if is_surround or rng.random() < 0.6 else rng.uniform(0.3, 1)
    if not is_surround and abs(ink[0, 0] - picture.mean()) < 50:  # it would not show
        ink = np.full_like(picture, 255 * (picture.mean() < 128))
    if rng.random() < 0.25:
        ink += rng.uniform(1, 12) * smooth_field(side, int(rng.choice([4, side])), rng)
    elif rng.random() < 0.15:  # a label, a logo or a cluttered background
        pattern = cv2.resize(_stamp(2 * side, rng, 12), (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
        ink += pattern * ((ink[0, 0] + 128) % 256 - ink)
    return (picture + opacity * alpha * (ink - picture)).astype(np.float32), alpha > 0.1


def _surround(side: int, rng: np.random.Generator) -> np.ndarray:
    """All but an ellipse, a box or a polygon."""
    canvas, middle = np.full((side, side), 255, np.uint8), side / 2
    match rng.integers(4):
        case 0:
            centre, axes = rng.normal(middle, 0.03 * side, 2), rng.uniform(0.3, 0.62) * side * rng.normal(1, 0.06, 2)
            cv2.ellipse(canvas, centre.astype(int).tolist(), axes.astype(int).tolist(), 0, 0, 360, (0,), -1)
        case 1 | 2:
            widths = rng.uniform(0.01, 0.25, 4 if rng.random() < 0.4 else 1) * side * np.ones(4)
            sides = np.array([(1, 1, 1, 1), (1, 1, 0, 0), (0, 0, 1, 1), rng.integers(2, size=4)])[rng.integers(4)]
            top, bottom, left, right = (widths * sides).astype(int)
            canvas[top : side - bottom, left : side - right] = 0
        case 3:
            count = rng.integers(4, 9)
            corners = np.exp(2j * np.pi * (np.arange(count) / count + rng.random())) * rng.uniform(0.5, 0.9, count)
            cv2.fillPoly(canvas, [(middle + side * np.stack([corners.real, corners.imag], 1)).astype(np.int32)], (0,))
    return canvas


def _stamp(side: int, rng: np.random.Generator, most: int = 4) -> np.ndarray:
    """Text, rings, boxes, rules and grids."""
    canvas, white = np.zeros((side, side), np.uint8), (255,)
    for _ in range(rng.integers(1, most + 1)):
        (x, y), (width, height) = rng.integers(side, size=2).tolist(), rng.integers(side // 25, side // 4, 2).tolist()
        pen = int(rng.integers(2, 9))
        match rng.integers(8):
            case 0 | 1 | 2:
                text = "".join(rng.choice(list(string.ascii_letters + string.digits * 3 + ":/ "), rng.integers(1, 12)))
                cv2.putText(canvas, text, (x - side // 4, y), int(rng.integers(8)), rng.uniform(0.6, 2.6), white, pen)
            case 3 | 4:
                axes = (width, int(rng.choice([width, height])))
                cv2.ellipse(canvas, (x, y), axes, 0, 0, 360, white, int(rng.choice([pen, pen, -1])))
            case 5:
                cv2.rectangle(
                    canvas, (x - width, y - height), (x + width, y + height), white, int(rng.choice([pen, -1]))
                )
            case 6:
                cv2.line(canvas, (x, y), rng.integers(side, size=2).tolist(), white, pen)
            case 7:
                patch = canvas[max(y - 2 * height, 0) : y + height, max(x - 2 * width, 0) : x + width]
                rows, columns = np.indices(patch.shape) // rng.integers(3, 14)
                patch[((rows + columns) % 2 == 0, rows % 3 == 0, (rows % 4) * (columns % 4) == 0)[rng.integers(3)]] = (
                    255
                )
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(-90, 90) * (rng.random() < 0.4), 1)
    return cv2.warpAffine(canvas, turn, (side, side))
