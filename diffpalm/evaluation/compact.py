"""Embeddings in about 512 bytes. Only the enrolled side is rounded, so a probe's score moves little."""

import hashlib
from typing import NamedTuple

import numpy as np

_BITS = 4096  # of a palm; an embedding with more numbers than that gets one bit for each
_CAUTION = 0.15  # rounding spreads the strangers' scores, so scores shrink by this share of what it loses


class Compact(NamedTuple):
    codes: np.ndarray  # uint8 (N, bytes)
    scales: np.ndarray  # float32 (N,)


def compress(embeddings: np.ndarray) -> Compact:
    """From float32 (N, D). What `expand` gives is compressed again with no further loss."""
    import scipy.fft  # slow to import

    count, size = embeddings.shape
    mixed, half = scipy.fft.dct(embeddings * _signs(size), norm="ortho"), 2 ** (_depth(size) - 1)
    step = np.abs(mixed).max(1, keepdims=True) / (half - 0.5)
    levels = (np.floor(mixed / step) + half).clip(0, 2 * half - 1).astype(np.uint8)
    rounded = levels.astype(np.float32) - (half - 0.5)
    overlap, length = (rounded * mixed).sum(1), np.linalg.norm(mixed, axis=1)
    fit = overlap / (length * np.linalg.norm(rounded, axis=1))
    bits = np.unpackbits(levels[..., None], axis=2, count=_depth(size), bitorder="little")
    codes = np.packbits(bits.reshape(count, size * _depth(size)), axis=1)
    return Compact(codes, (length**2 / overlap * (1 - _CAUTION * (1 - fit))).astype(np.float32))


def expand(compact: Compact, size: int) -> np.ndarray:
    """Float32 (N, size), whose dot product with a probe estimates their cosine."""
    import scipy.fft

    depth = _depth(size)
    bits = np.unpackbits(compact.codes, axis=1, count=size * depth).reshape(-1, size, depth)
    rounded = sum(bits[..., place] << place for place in range(depth)) - np.float32((2**depth - 1) / 2)
    return scipy.fft.idct(rounded * compact.scales[:, None], norm="ortho", overwrite_x=True) * _signs(size)


def _depth(size: int) -> int:
    return min(max(_BITS // size, 1), 8)


def _signs(size: int) -> np.ndarray:
    """With the DCT, they make a fixed random rotation, after which all the numbers are alike in size."""
    return np.frombuffer(hashlib.shake_128(b"diffpalm").digest(size), np.uint8).astype(np.float32) % 2 * 2 - 1
