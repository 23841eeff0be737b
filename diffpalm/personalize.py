"""Make more images of known identities from a few of each (ID-Booth). Run it again to resume, or with more samples."""

from pathlib import Path

from diffpalm import cli
from diffpalm.data.config import DATA_KEYS
from diffpalm.personalization.config import PersonalizeConfig
from diffpalm.runtime.files import digest_value
from diffpalm.runtime.output import Output


def main(config: PersonalizeConfig) -> Path:
    from diffpalm.data.datasets import open_datasets
    from diffpalm.data.generated import PREVIEW, DatasetFolder
    from diffpalm.data.lineage import Lineage, subject_records

    (palms,) = open_datasets(config.sources("train"))
    shots = palms.take((palms.places() < config.shots).nonzero()[0]) if config.shots else palms

    from diffpalm.personalization.personalizer import Personalizer
    from diffpalm.runtime.device import start_runtime

    runtime = start_runtime(config)
    runtime.say(str(shots))
    personalizer = Personalizer(config, shots, runtime)
    names = personalizer.names
    inputs = personalizer.inputs | {"data": digest_value([shots.digest(), names])}
    output = Output.of("personalize", config, config.objective, (*DATA_KEYS, "shots", "samples"), **inputs)
    dataset = DatasetFolder(output.folder)

    def plan() -> None:
        personalizer.check_images()
        output.record(
            complete=False,
            ids=len(names),
            samples=config.samples,
            depicts_real_people=not palms.synthetic,
            identities=names,
            subjects=subject_records(palms),
            fingerprint=digest_value(output.settings),
            # The photos that shots= left out show the same palms, so no test may use them either.
            lineage=(personalizer.family.lineage | Lineage.of([palms])).to_record(),
        )

    with output.claim(config, runtime.on_main, check=lambda: dataset.require_within(len(names), config.samples)):
        runtime.on_main(plan)
        (trained,) = runtime.total(personalizer.fill(dataset))
        runtime.on_main(lambda: personalizer.write_preview(dataset))
        runtime.on_main(lambda: output.record(complete=True))
    runtime.say(f"{len(names):,} identities × {config.samples} images, with {trained:,.0f} new adapters")
    if not palms.synthetic:
        runtime.say("These images and adapters depict real people. Treat them as you treat their photos.")
    runtime.say(output.closing_message(PREVIEW, "assess data={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("personalize", PersonalizeConfig, main)
