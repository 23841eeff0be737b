"""Fitted Gaussians in JSON files: the crease prior and the deformation prior."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from diffpalm.artifacts.files import read_json, write_json
from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.records import Kind, migrate, stamped
from diffpalm.creases.fitting import LINES, CreaseFit
from diffpalm.creases.gaussian import TERMS, Gaussian
from diffpalm.creases.mixture import STROKE_SIZE, StrokeMixture
from diffpalm.errors import InputError


def _plain(gaussian: Gaussian) -> dict[str, Any]:
    return {"mean": gaussian.mean.tolist(), "covariance": gaussian.covariance.tolist()}


def _gaussian(fields: dict[str, Any], size: int) -> Gaussian:
    gaussian = Gaussian(
        np.array(fields["mean"], float).reshape(size), np.array(fields["covariance"], float).reshape(size, size)
    )
    np.asarray_chkfinite(gaussian.sample(np.random.default_rng(0)))
    return gaussian


def _read[Prior](path: Path, kind: Kind, parse: Callable[[dict[str, Any]], Prior]) -> Prior:
    record = migrate(read_json(path), kind, path)
    try:
        return parse(record)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{path} is damaged: a Gaussian in it is missing, of the wrong size or not valid") from None


def write_fit(path: Path, fit: CreaseFit, lineage: Lineage) -> None:
    lines = {"coefficients": list(map(_plain, fit.coefficients)), "ends": list(map(_plain, fit.ends))}
    mixture = {"kinds": list(map(_plain, fit.mixture.kinds)), "transitions": fit.mixture.transitions.tolist()}
    write_json(
        path, stamped(Kind.CREASE_PRIOR, **lines, joint=_plain(fit.joint), mixture=mixture, lineage=lineage.to_record())
    )


def _mixture(fields: dict[str, Any]) -> StrokeMixture:
    kinds = [_gaussian(kind, STROKE_SIZE) for kind in fields["kinds"]]
    transitions = np.array(fields["transitions"], float).reshape(len(kinds) + 1, len(kinds) + 1)
    if (transitions < 0).any() or not np.allclose(transitions.sum(axis=1), 1, 0, 1e-9) or transitions[-1, -1]:
        raise ValueError("not the transitions of a chain")
    return StrokeMixture(kinds, transitions)


def read_fit(path: Path) -> tuple[CreaseFit, Lineage]:
    """The lineage holds the palms that the mixture was traced from."""

    def parse(record: dict[str, Any]) -> tuple[CreaseFit, Lineage]:
        return CreaseFit(
            [_gaussian(record["coefficients"][line], TERMS) for line in range(len(LINES))],
            [_gaussian(record["ends"][line], 2) for line in range(len(LINES))],
            _gaussian(record["joint"], len(LINES) * (2 + TERMS)),
            _mixture(record["mixture"]),
        ), Lineage.from_record(record["lineage"])

    return _read(path, Kind.CREASE_PRIOR, parse)


def write_deformations(path: Path, fields: Gaussian, pairs: int) -> None:
    write_json(path, stamped(Kind.DEFORMATION_PRIOR, pairs=pairs, **_plain(fields)))


def read_deformations(path: Path, size: int) -> Gaussian:
    return _read(path, Kind.DEFORMATION_PRIOR, lambda record: _gaussian(record, size))
