"""Generate a dataset of synthetic palms. Run it again to resume it, or with more ids or samples to extend it."""

from pathlib import Path

from diffpalm import cli
from diffpalm.config import GENERATOR_FILE, RECOGNISER_FILE, locate
from diffpalm.data.config import DataKeys
from diffpalm.errors import require
from diffpalm.runtime.files import digest_named, digest_value
from diffpalm.runtime.output import Output, read_manifest
from diffpalm.stages.config import GenerateConfig


def main(config: GenerateConfig) -> Path:
    locate("generator", config.generator, GENERATOR_FILE)

    from diffpalm.data.datasets import open_datasets
    from diffpalm.data.generated import PREVIEW, DatasetFolder
    from diffpalm.runtime.device import start_runtime
    from diffpalm.stages.dataset_writing import fill_dataset, write_preview
    from diffpalm.stages.synthesis import Synthesiser

    runtime = start_runtime(config)
    synthesiser = Synthesiser(config, runtime)
    ids, samples, limit = synthesiser.ids, config.samples, config.max_similarity
    avoid = open_datasets(
        DataKeys(config.avoid, "auto", None, "all", 0).sources("train", "avoid"), need_identities=False
    )
    inputs = synthesiser.inputs | {"avoid": [palms.digest() for palms in avoid], "recogniser": None}
    if limit is not None:
        inputs["recogniser"] = digest_named("recogniser", config.recogniser, RECOGNISER_FILE)
    free = ("ids", "samples", "batch_size", "save_creases")
    output = Output.of("generate", config, f"palms-K{config.K}-{ids}x{samples}", free, **inputs)
    dataset = DatasetFolder(output.folder)

    def plan() -> list[int]:
        """Record what the dataset will hold, and return its identities."""
        earlier, dropped = read_manifest(output.folder), []
        if limit is not None:
            from diffpalm.stages.embedding import ready_recogniser
            from diffpalm.stages.screening import screen_identities

            recogniser = ready_recogniser(config.recogniser, runtime).network
            dropped = screen_identities(
                synthesiser, recogniser, avoid, limit, earlier.get("ids", 0), earlier.get("dropped", ())
            )
        kept = sorted(set(range(1, ids + 1)) - set(dropped))
        require(kept, f"max_similarity={limit} drops every identity")
        output.record(
            complete=False,
            ids=ids,
            samples=samples,
            dropped=dropped,
            fingerprint=digest_value(output.settings),
            crease_files=[path.name for path in synthesiser.map_files],
            lineage=synthesiser.lineage.to_record(),
        )
        return kept

    with output.claim(config, runtime.on_main, check=lambda: dataset.require_within(ids, samples)):
        identities = runtime.on_main(plan)
        (made,) = runtime.total(fill_dataset(dataset, synthesiser, identities))
        channels, size, _ = synthesiser.generator.shape
        runtime.on_main(lambda: write_preview(dataset, identities, samples, size, channels, synthesiser.crease_map))
        runtime.on_main(lambda: output.record(complete=True))
    dropped = f"; {ids - len(identities):,} identities dropped" if limit is not None else ""
    runtime.say(f"{len(identities):,} identities × {samples} images, {made:,.0f} of them new{dropped}")
    runtime.say(output.closing_message(PREVIEW, "train_recog data={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("generate", GenerateConfig, main)
