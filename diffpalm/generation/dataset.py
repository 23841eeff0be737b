"""From the settings of `generate` to a finished dataset folder."""

from pathlib import Path

from diffpalm.artifacts.output import Output, read_manifest
from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.artifacts.records import digest_named
from diffpalm.data.config import DataKeys
from diffpalm.data.fingerprints import fingerprints
from diffpalm.data.generated import IMAGES, DatasetFolder, shards_in
from diffpalm.data.roi_check import open_rois
from diffpalm.errors import require
from diffpalm.evaluation.embedding import ready_recogniser
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.screening import screen_identities
from diffpalm.generation.synthesis import Synthesiser
from diffpalm.generation.writing import fill_dataset, plan_shards, write_preview
from diffpalm.runtime.config import note, say
from diffpalm.runtime.device import start_runtime


def generate_dataset(config: GenerateConfig) -> Output:
    runtime = start_runtime(config.runtime)
    synthesiser = Synthesiser(config, runtime)
    if synthesiser.lineage.incomplete:
        note("the palms behind this 0.1.0 generator or prior go unrecorded: first run diffpalm clean on it, with data=")
    ids, samples, limit = synthesiser.ids, config.samples, config.max_similarity
    avoid = open_rois(DataKeys(config.avoid).sources("train", "avoid"), need_identities=False, upright=False)
    inputs = synthesiser.inputs | {"avoid": [palms.digest() for palms in avoid]}
    inputs["recogniser"] = None if limit is None else digest_named("recogniser", config.recogniser, RECOGNISER_FILE)
    free = ("ids", "samples", "batch_size", "save_creases", *["variation"] * (not config.capture))
    output = Output("generate", config, f"palms-K{config.sharing.K}-{ids}x{samples}", free, **inputs)
    dataset = DatasetFolder(output)

    def plan() -> list[int]:
        """Record what the dataset will hold, and return its identities."""
        dropped = []
        if limit is not None:
            recogniser = ready_recogniser(config.recogniser, runtime).network
            dropped = screen_identities(synthesiser, recogniser, avoid, limit, read_manifest(output.folder))
        kept = sorted(set(range(1, ids + 1)) - set(dropped))
        require(kept, f"max_similarity={limit} drops every identity")
        maps = [digest.hex() for digest in fingerprints(synthesiser.map_files).digests]
        dataset.record_plan(ids, samples, synthesiser.lineage, dropped=dropped, crease_maps=maps)
        return kept

    def finish(kept: list[int]) -> None:
        if shards := plan_shards(dataset, kept, config):
            for outgrown in set(shards_in(output.folder / IMAGES)) - set(shards):
                outgrown.unlink()
        write_preview(dataset, kept, samples, synthesiser.shape, synthesiser.crease_map)

    def fill(folder: Path) -> None:
        kept = runtime.on_main(plan)
        (made,) = runtime.total(fill_dataset(dataset, synthesiser, kept))
        runtime.on_main(lambda: finish(kept))
        dropped = f"; {ids - len(kept):,} identities dropped" if limit is not None else ""
        say(f"{len(kept):,} identities × {samples} images, {made:,.0f} of them new{dropped}")

    output.produce(fill, None, runtime.on_main, lambda: dataset.require_within(ids, samples))
    return output
