"""Tell whether a synthetic dataset is distinct, consistent, varied, realistic and free of real people."""

from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.config import RECOGNISER_FILE
from diffpalm.runtime.config import require_one_process
from diffpalm.runtime.files import digest_named, write_json, write_text
from diffpalm.runtime.output import Output
from diffpalm.stages.config import AssessConfig

REPORT = "report.html"


def main(config: AssessConfig) -> Path:
    from diffpalm.data.datasets import open_datasets

    opened = {key: open_datasets(sources) for key, sources in config.sources().items()}
    for key, datasets in opened.items():
        for palms in datasets:
            print(f"{key}={palms}", flush=True)
    real, unseen, baseline = (next(iter(opened[key]), None) for key in ("real", "unseen", "baseline"))
    inputs: dict[str, Any] = {key: [palms.digest() for palms in datasets] for key, datasets in opened.items()}
    for key in ("recogniser", "leak_recogniser"):
        inputs[key] = digest_named(key, getattr(config, key), RECOGNISER_FILE)

    from diffpalm.report.page import render_page
    from diffpalm.report.verdict import summary_text
    from diffpalm.runtime.device import start_runtime
    from diffpalm.stages.assessor import Assessor

    runtime = start_runtime(config)
    require_one_process("assess")
    output = Output.of("assess", config, "report", **inputs)
    with output.claim(config) as folder:
        assessor = Assessor(config, runtime, real, unseen)
        results = {palms.name: assessor.assess(palms) for palms in opened["data"]}
        record = assessor.record(results, baseline)
        write_json(folder / "metrics.json", record)
        page = render_page(record, results, assessor.real, assessor.judge.lineage, config.show_real)
        write_text(folder / REPORT, page)
        output.record(complete=True)
    print(summary_text(record))
    print(output.closing_message(REPORT))
    return output.folder


if __name__ == "__main__":
    cli.run("assess", AssessConfig, main)
