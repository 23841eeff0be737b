"""From the settings of `personalize` to a finished dataset folder."""

from pathlib import Path

from diffpalm.artifacts.files import digest_value
from diffpalm.artifacts.output import Output
from diffpalm.data.config import DATA_KEYS
from diffpalm.data.generated import DatasetFolder
from diffpalm.data.provenance import lineage_of, subject_records
from diffpalm.data.roi_check import open_rois
from diffpalm.generation.config import GenerateConfig
from diffpalm.personalization.config import PersonalizeConfig
from diffpalm.personalization.personalizer import Personalizer
from diffpalm.runtime.config import say
from diffpalm.runtime.device import start_runtime


def personalize_dataset(config: PersonalizeConfig, sampling: GenerateConfig) -> Output:
    """`sampling` is how the base model makes its strangers."""
    (palms,) = open_rois(config.dataset.sources("train"))
    shots = palms.take((palms.places() < config.shots).nonzero()[0]) if config.shots else palms
    runtime = start_runtime(config.runtime)
    say(shots)
    personalizer = Personalizer(config, shots, runtime, sampling)
    names = personalizer.names
    inputs = personalizer.inputs | {"data": digest_value([shots.digest(), names])}
    output = Output("personalize", config, config.objective, (*DATA_KEYS, "shots", "samples"), **inputs)
    dataset = DatasetFolder(output)

    def plan() -> None:
        personalizer.check_images()
        people = {"depicts_real_people": not palms.synthetic, "identities": names, "subjects": subject_records(palms)}
        # The photos that shots= left out show the same palms, so no test may use them either.
        lineage = personalizer.family.lineage | lineage_of([palms])
        dataset.record_plan(len(names), config.samples, lineage, **people)

    def fill(folder: Path) -> None:
        runtime.on_main(plan)
        (trained,) = runtime.total(personalizer.fill(dataset))
        runtime.on_main(lambda: personalizer.write_preview(dataset))
        say(f"{len(names):,} identities × {config.samples} images, with {trained:,.0f} new adapters")

    output.produce(fill, None, runtime.on_main, lambda: dataset.require_within(len(names), config.samples))
    if not palms.synthetic:
        say("These images and adapters depict real people. Treat them as you treat their photos.")
    return output
