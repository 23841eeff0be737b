"""Generate a dataset of synthetic palms. Run it again to resume it, or with more ids or samples to extend it."""

from pathlib import Path

from diffpalm import cli
from diffpalm.config import GENERATOR_FILE, locate
from diffpalm.runtime.files import digest_value
from diffpalm.runtime.output import Output
from diffpalm.stages.config import GenerateConfig


def main(config: GenerateConfig) -> Path:
    locate("generator", config.generator, GENERATOR_FILE)

    from diffpalm.data.generated import PREVIEW, DatasetFolder
    from diffpalm.runtime.device import start_runtime
    from diffpalm.stages.dataset_writing import fill_dataset, write_preview
    from diffpalm.stages.synthesis import Synthesiser

    runtime = start_runtime(config)
    synthesiser = Synthesiser(config, runtime)
    ids, samples = synthesiser.ids, config.samples
    free = ("ids", "samples", "batch_size", "save_creases")
    output = Output.of("generate", config, f"palms-K{config.K}-{ids}x{samples}", free, **synthesiser.inputs)
    dataset = DatasetFolder(output.folder)
    contents = {
        "ids": ids,
        "samples": samples,
        "fingerprint": digest_value(output.settings),
        "crease_files": [path.name for path in synthesiser.map_files],
        "lineage": synthesiser.lineage.to_record(),
    }
    with output.claim(config, runtime.on_main, check=lambda: dataset.require_within(ids, samples)):
        runtime.on_main(lambda: output.record(complete=False, **contents))
        (made,) = runtime.total(fill_dataset(dataset, synthesiser))
        runtime.on_main(lambda: write_preview(dataset, synthesiser))
        runtime.on_main(lambda: output.record(complete=True))
    runtime.say(f"{ids:,} identities × {samples} images, {made:,.0f} of them new")
    runtime.say(output.closing_message(PREVIEW, "train_recog data={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("generate", GenerateConfig, main)
