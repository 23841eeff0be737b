"""Which pairs of a test set count, and which of its images make the gallery."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from diffpalm.data.config import Source
from diffpalm.data.copies import without_copies
from diffpalm.data.datasets import Palms, places_in_class
from diffpalm.data.folders import natural_order
from diffpalm.data.naming import Label
from diffpalm.errors import InputError, require
from diffpalm.evaluation.config import EvaluateConfig
from diffpalm.runtime.config import note

_MOST_IMAGES = 300_000


def open_test_sets(config: EvaluateConfig, open_sets: Callable[[Sequence[Source]], list[Palms]]) -> list[Palms]:
    datasets = open_sets(config.dataset.sources("test"))
    if config.gallery:
        try:
            galleries = open_sets(config.galleries)
        except InputError as error:
            turned = "rotate= turns data= and gallery= alike, so turn one set's files"
            raise InputError(re.sub(r"set rotate=\S+", turned, str(error))) from error
        datasets = list(map(_with_gallery, datasets, galleries))
    return list(map(without_copies, datasets))


def _with_gallery(probes: Palms, gallery: Palms) -> Palms:
    """One set of two sessions, named gallery and probe."""
    both = f"gallery={gallery.name} and data={probes.name}"
    require(set(gallery.identities) & set(probes.identities), f"{both} name no palm alike")
    require(gallery.manifest == probes.manifest, f"{both} must both be real, or come from one generated dataset")
    sides = {"gallery": gallery, "probe": probes}
    labels = [Label(label.identity, side) for side, palms in sides.items() for label in palms.labels]
    note(f"the {len(gallery.paths):,} images of gallery={gallery.name} are counted with {probes.name}")
    return replace(probes, paths=gallery.paths + probes.paths, labels=labels, foreign=gallery.foreign | probes.foreign)


def protocol_groups(name: str, labels: Sequence[Label], config: EvaluateConfig) -> tuple[np.ndarray, np.ndarray | None]:
    """Each image's identity, and its group if only pairs across groups count. In identification, True is enrolled."""
    require(len(labels) <= _MOST_IMAGES, f"{name} has over {_MOST_IMAGES:,} images, the limit for scoring all pairs")
    identities, sessions = zip(*labels, strict=True)
    require(len(set(identities)) > 1, f"{name} has one identity, so no impostor pairs")
    require(len(set(identities)) < len(labels), f"{name} has one image of each identity, so no genuine pairs")
    names, has_two_sessions = np.array(identities), len(set(labels)) > len(set(identities))
    if config.gallery:
        require(has_two_sessions, f"no palm of {name} has an image in gallery= and another among the probes")
    if config.protocol == "identification":
        if None not in sessions and has_two_sessions:
            return names, np.array(sessions) == min(set(sessions), key=natural_order)
        return names, places_in_class(np.unique(names, return_inverse=True)[1]) == 0
    if config.protocol == "all" and not config.gallery:
        return names, None
    require(None not in sessions, f"protocol=cross_session needs sessions, and the names in {name} carry none")
    require(has_two_sessions, f"protocol=cross_session finds no palm of {name} in two sessions")
    return names, np.array(sessions)
