"""Tell whether a synthetic dataset is distinct, consistent, varied, realistic and free of real people."""

from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.artifacts.files import write_json, write_text
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import METRICS, RECOGNISER_FILE
from diffpalm.artifacts.records import digest_named
from diffpalm.assessment.config import AssessConfig
from diffpalm.runtime.config import require_one_process, say

REPORT = "report.html"


def main(config: AssessConfig) -> Path:
    from diffpalm.assessment.assessor import Assessor
    from diffpalm.assessment.page import render_page
    from diffpalm.assessment.verdict import summary_text
    from diffpalm.data.copies import without_copies
    from diffpalm.data.roi_check import open_rois
    from diffpalm.runtime.device import start_runtime

    require_one_process("assess")
    opened = {key: open_rois(sources) for key, sources in config.sources().items()}
    opened |= {
        key: list(map(without_copies, opened[key])) for key in ("real", "unseen")
    }  # in data=, copies are a finding
    say(*(f"{key}={palms}" for key, datasets in opened.items() for palms in datasets))
    real, unseen, baseline = (next(iter(opened[key]), None) for key in ("real", "unseen", "baseline"))

    def assess(folder: Path) -> None:
        assessor = Assessor(config, start_runtime(config.runtime), real, unseen)
        results = {palms.name: assessor.assess(palms) for palms in opened["data"]}
        write_json(folder / METRICS, record := assessor.record(results, baseline))
        page = render_page(record, results, assessor.real, config.show_real)
        write_text(folder / REPORT, page)
        say(summary_text(record))

    inputs: dict[str, Any] = {key: [palms.digest() for palms in datasets] for key, datasets in opened.items()}
    for key in ("recogniser", "leak_recogniser"):
        inputs[key] = digest_named(key, getattr(config, key), RECOGNISER_FILE)
    output = Output("assess", config, "report", ["check_rois"], **inputs)
    output.produce(assess)
    return output.announce(REPORT)


if __name__ == "__main__":
    cli.run("assess", AssessConfig, main)
