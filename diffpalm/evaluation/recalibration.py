"""New thresholds for stored weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import load_recogniser, save_model
from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.artifacts.records import ADAPTED
from diffpalm.artifacts.templates import write_private
from diffpalm.data.datasets import Palms
from diffpalm.data.provenance import lineage_of, require_unseen
from diffpalm.errors import require
from diffpalm.evaluation.config import CalibrateConfig
from diffpalm.evaluation.embedding import embed_palms
from diffpalm.metrics.calibration import conservative_thresholds
from diffpalm.metrics.pairs import cosine_pairs
from diffpalm.runtime.device import start_runtime


def recalibrate(palms: Palms, config: CalibrateConfig, folder: Path) -> dict[str, Any]:
    stored, owner, count = load_recogniser(config.recogniser), f"recogniser={config.recogniser}", len(palms.identities)
    require(ADAPTED not in stored.training, f"{owner} is adapted, and adapt sets its thresholds: run that again")
    require(not palms.synthetic, f"{palms.name} is generated, and its thresholds would not hold for real palms")
    require_unseen(Lineage(stored.lineage.fitted), palms, owner, "calibrate on other palms")
    too_few = f"{palms.name} has {count} palms in {len(palms.paths):,} images, too few to measure even far=1e-3"
    require(count > 1, too_few)
    embeddings = embed_palms(stored.network.to(start_runtime(config.runtime).device), palms)
    thresholds = conservative_thresholds(cosine_pairs(embeddings, palms.classes()))
    require(thresholds, f"{too_few}: give it more, or verify with the default matcher, which needs no calibration")
    calibration = {"thresholds": thresholds, "palms": count, "real": True}
    lineage, training = stored.lineage | lineage_of([palms]), stored.training | {"calibration": calibration}
    write_private(folder, lineage.templates)
    save_model(folder / RECOGNISER_FILE, replace(stored, lineage=lineage, training=training))
    return {"calibration": calibration}
