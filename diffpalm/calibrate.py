"""Store new cosine thresholds with a recogniser, measured on labelled palms that it was not trained on.

The palms count as seen from then on, so keep your test palms out of data=.
"""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.output import Output, read_manifest
from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.artifacts.records import digest_named
from diffpalm.data.config import DATA_KEYS
from diffpalm.evaluation.config import CalibrateConfig
from diffpalm.evaluation.thresholds import threshold_lines
from diffpalm.runtime.config import require_one_process, say


def main(config: CalibrateConfig) -> Path:
    from diffpalm.data.copies import without_copies
    from diffpalm.data.roi_check import open_rois
    from diffpalm.evaluation.recalibration import recalibrate

    require_one_process("calibrate")
    (palms,) = map(without_copies, open_rois(config.dataset.sources("train")))
    say(palms)
    recogniser = digest_named("recogniser", config.recogniser, RECOGNISER_FILE)
    output = Output("calibrate", config, "calibrated", DATA_KEYS, data=palms.digest(), recogniser=recogniser)
    output.produce(lambda folder: recalibrate(palms, config, folder), RECOGNISER_FILE)
    say(*threshold_lines(read_manifest(output.folder)["calibration"]))
    return output.announce(RECOGNISER_FILE, "verify A.png B.png matcher=cosine recogniser={out}")


if __name__ == "__main__":
    cli.run("calibrate", CalibrateConfig, main)
