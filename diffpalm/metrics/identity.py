"""Are identities distinct, consistent and varied? Supplement §7.2, with r read as a cosine similarity."""

import numpy as np

_BLOCK = 1024


def centre(embeddings: np.ndarray) -> np.ndarray:
    """The spherical mean of unit (N, D) embeddings."""
    total = embeddings.sum(axis=0)
    return total / max(np.linalg.norm(total), 1e-20)


def nearest(queries: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each unit query, its highest cosine in the gallery and where that is."""
    blocks = (queries[start : start + _BLOCK] @ gallery.T for start in range(0, len(queries), _BLOCK))
    scores, places = zip(*((block.max(axis=1), block.argmax(axis=1)) for block in blocks), strict=True)
    return np.concatenate(scores), np.concatenate(places)


def nearest_earlier(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each centre, its highest cosine with one before it, and which that is. The first gets -1."""
    scores, places = [], []
    for start in range(0, len(centres), _BLOCK):
        block = centres[start : start + _BLOCK] @ centres[: start + _BLOCK].T
        block[:, start:][np.triu_indices(len(block))] = -1
        scores.append(block.max(axis=1))
        places.append(block.argmax(axis=1))
    return np.concatenate(scores), np.concatenate(places)


def uniqueness(to_earlier: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """U_class at each threshold: the share of identities less similar than that to every earlier one."""
    return np.searchsorted(np.sort(to_earlier), thresholds) / len(to_earlier)


def consistency(to_centre: np.ndarray, classes: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """C_identity at each threshold: the share of an identity's images that close to its centre, on average."""
    counts, order = np.bincount(classes), to_centre.argsort()
    below = np.concatenate([[0], np.cumsum(1 / counts[classes[order]])]) / len(counts)
    return (1 - below[np.searchsorted(to_centre[order], thresholds)]).clip(0, 1).round(9)


def pixel_spread(images: np.ndarray) -> float:
    """One identity's term of D_intra: the mean distance of its pixels from its mean image, on a 0-1 scale.

    Each image is first stretched over that scale, as generated ones are, so that contrast does not count.
    """
    pixels = images.reshape(len(images), -1).astype(np.float32)
    pixels = ((pixels - pixels.min(1, keepdims=True)) * 255 / np.ptp(pixels, axis=1, keepdims=True).clip(1)).round()
    return float(np.abs(pixels - pixels.mean(axis=0)).mean() / 255)
