"""Fit a recogniser's cosine and its thresholds to your camera, from ROIs with no labels.

The palms count as seen from then on, so keep your test palms out of data=.
"""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.output import Output, read_manifest
from diffpalm.artifacts.paths import ADAPTATION_FILE, RECOGNISER_FILE
from diffpalm.artifacts.records import digest_named
from diffpalm.data.config import DATA_KEYS
from diffpalm.evaluation.config import AdaptConfig
from diffpalm.evaluation.thresholds import threshold_lines
from diffpalm.runtime.config import require_one_process, say


def main(config: AdaptConfig) -> Path:
    from diffpalm.data.roi_check import open_rois
    from diffpalm.evaluation.adaptation import adapt_recogniser

    require_one_process("adapt")
    (palms,) = open_rois(config.dataset.sources("train"), need_identities=False)
    recogniser = digest_named("recogniser", config.recogniser, RECOGNISER_FILE)
    output = Output("adapt", config, "adapted", DATA_KEYS, data=palms.digest(), recogniser=recogniser)
    output.produce(lambda folder: adapt_recogniser(palms, config, folder), RECOGNISER_FILE)
    manifest = read_manifest(output.folder)
    say(f"Fitted to {manifest['images']:,} images, which seem to show {manifest['calibration']['palms']:,} palms.")
    say(*threshold_lines(manifest["calibration"]))
    say(f"{output.folder / ADAPTATION_FILE} could identify those palms: keep it as you keep the photos.")
    return output.announce(RECOGNISER_FILE, "evaluate recogniser={out} data=OTHER_PALMS")


if __name__ == "__main__":
    cli.run("adapt", AdaptConfig, main)
