"""Refusing whole hands and rotated ROIs, which would be scored and trained on as if nothing were wrong."""

from collections.abc import Callable, Sequence

import numpy as np

from diffpalm.artifacts.models import load_palm_check
from diffpalm.data.config import Source
from diffpalm.data.datasets import Palms, open_datasets
from diffpalm.data.images import fit_photo
from diffpalm.errors import InputError
from diffpalm.pixels import to_neg1_pos1
from diffpalm.recognition.palm_check import BACK, CLASSES, NO_PALM, WHOLE_HAND

_SAMPLE = 200
SURE = 0.7
NOT_A_PALM, BACK_OF_HAND = "it does not look like a palm", "it shows the back of a hand"
_LEAST_PALM = 0.25  # a scanner's blotchy palm can look much like noise
_MOST_WRONG = 0.15  # the network is wrong about a few images of any camera
_ROTATE_KEYS = {
    "validation.data": "validation.rotate",
    "real": "real_rotate",
    "unseen": "real_rotate",
    "test_data": "test_rotate",
}


def open_rois(sources: Sequence[Source], need_identities: bool = True, upright: bool = True) -> list[Palms]:
    datasets = open_datasets(sources, need_identities)
    for place, (source, palms) in enumerate(zip(sources, datasets, strict=True)):
        turns = ",".join("{}" if other == place else str(each.rotate) for other, each in enumerate(sources))
        if source.check_rois:
            require_rois(palms, source.key, upright, f"[{turns}]" if sources[1:] else turns)
    return datasets


def require_rois(palms: Palms, key: str, upright: bool = True, form: str = "{}") -> None:
    """Pictures that are neither palms nor hands pass. Generated images lie as their generator's did."""
    rows = np.flatnonzero(~palms.generated() | bool(palms.rotate))
    if len(rows):
        sample = palms.take(np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLE]))
        found = classify_rois(lambda size: np.concatenate(list(sample.batches(size, 1))))
        found = found if upright else found * (np.arange(CLASSES) > 3)
        require_upright(found, sample.paths, palms.rotate, key, form)


def classify_rois(read: Callable[[int], np.ndarray]) -> np.ndarray:
    """The palm check's probabilities (N, CLASSES) for the grey uint8 images that `read` gives at a size."""
    network = load_palm_check()
    return np.concatenate([network.probabilities(x).numpy() for x in to_neg1_pos1(read(network.spec.size)).split(64)])


def classify_roi(roi: np.ndarray, rotate: int = 0, name: object = "an image") -> np.ndarray:
    """Of one uint8 RGB (H, W, 3) picture."""
    return classify_rois(lambda size: fit_photo(roi, size, 1, rotate, name)[None])[0]


def why_no_palm(probabilities: np.ndarray) -> str | None:
    palm, other = probabilities[:4].sum(), probabilities[[WHOLE_HAND, NO_PALM]].sum()
    if probabilities[BACK] > max(palm, other):
        return BACK_OF_HAND
    return NOT_A_PALM if palm < _LEAST_PALM or probabilities[WHOLE_HAND] > palm else None


def require_upright(
    probabilities: np.ndarray, names: Sequence[object], rotate: int, key: str, form: str = "{}"
) -> None:
    """The images were classified after `rotate` was applied. `form` places the right value among other datasets'."""
    found = np.where(probabilities.max(axis=1) > SURE, probabilities.argmax(axis=1), NO_PALM)
    counts, most = np.bincount(found, minlength=CLASSES), _MOST_WRONG * len(found)
    rotate_key = _ROTATE_KEYS.get(key, "rotate")
    switch = f" (or set {'validation.' * key.startswith('validation')}check_rois=false)" * (key != "avoid")
    if counts[WHOLE_HAND] > most:
        example = names[int(probabilities[:, WHOLE_HAND].argmax())]
        raise InputError(f"{key}= holds whole hands, such as {example}: crop them with extract_roi{switch}")
    if counts[1:4].sum() > most:
        turns = 1 + int(counts[1:4].argmax())
        example = names[int(probabilities[:, turns].argmax())]
        alike = counts[:4].sum() - counts[turns] <= most
        remedy = f"set {rotate_key}={form.format((rotate + 90 * turns) % 360)}" if alike else "turn them all alike"
        raise InputError(f"the fingers do not point up in ROIs of {key}=, such as {example}: {remedy}{switch}")
