"""Generate a dataset of synthetic palms. Run it again to resume it, or with more ids or samples to extend it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.config import GENERATOR_FILE, PRIOR_FILE, locate
from diffpalm.diffusion.config import Sharing, T
from diffpalm.errors import require_positive, require_range
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.files import digest_files, digest_value
from diffpalm.runtime.output import Output


@dataclass
class GenerateConfig(RuntimeConfig):
    generator: str
    ids: int
    samples: int
    seed: int
    K: int
    share: str
    share_start: bool
    steps: int
    sampler: dict[str, Any]
    prior: dict[str, Any]
    gamma: float
    crease_fit: str
    creases: str | None
    save_creases: bool
    batch_size: int | None

    def __post_init__(self) -> None:
        Sharing(self.K, self.share, self.share_start)
        require_range("ids", self.ids, 1, 9_999_999)
        require_range("samples", self.samples, 1, 9_999)
        require_range("seed", self.seed, 0, 2**63 - 1)
        require_range("steps", self.steps, 2, T)
        require_positive("gamma", self.gamma)
        if self.batch_size is not None:
            require_range("batch_size", self.batch_size, 1, 4096)
        super().__post_init__()


def main(config: GenerateConfig) -> Path:
    from diffpalm.creases.priors import crease_sampler
    from diffpalm.data.crease_labels import read_fit
    from diffpalm.data.images import find_images

    inputs: dict[str, Any] = {"generator": digest_files([locate("generator", config.generator, GENERATOR_FILE)])}
    maps = find_images(Path(config.creases).expanduser()) if config.creases else []
    if maps:
        ids = len(maps)
        inputs |= {"creases": digest_files(maps), "prior": None, "gamma": None, "crease_fit": None}
    else:
        ids, fit = config.ids, read_fit(locate("crease_fit", config.crease_fit, PRIOR_FILE))
        drawn = crease_sampler(config.prior, fit, config.gamma, config.seed)
        inputs["crease_fit"] = digest_value(fit.to_record())

    from diffpalm.data.generated import PREVIEW, DatasetFolder
    from diffpalm.diffusion.samplers import build_sampler
    from diffpalm.runtime.device import start_runtime
    from diffpalm.stages.models import load_generator
    from diffpalm.stages.synthesis import Synthesiser, creases_from_files

    runtime = start_runtime(config)
    stored = load_generator(config.generator)
    creases = creases_from_files(maps) if maps else drawn
    sharing = Sharing(config.K, config.share, config.share_start)
    synthesiser = Synthesiser(
        stored.network, creases, build_sampler(config.sampler, config.steps), sharing, config.seed, runtime
    )
    for identity in range(1, len(maps) + 1):  # a bad map fails now, before anything is written
        synthesiser.crease_map(identity)

    label = f"palms-K{config.K}-{ids}x{config.samples}"
    output = Output.of("generate", config, label, free=("ids", "samples", "batch_size", "save_creases"), **inputs)
    dataset = DatasetFolder(output.folder)
    with output.claim(config, runtime.on_main, check=lambda: dataset.require_within(ids, config.samples)):
        contents = {"ids": ids, "samples": config.samples, "fingerprint": digest_value(output.settings)}
        contents |= {"crease_files": [path.name for path in maps], "lineage": stored.lineage.to_record()}
        runtime.on_main(lambda: output.record(complete=False, **contents))
        (made,) = runtime.total(
            synthesiser.fill(dataset, ids, config.samples, config.steps, config.batch_size, config.save_creases)
        )
        runtime.on_main(lambda: synthesiser.write_preview(dataset, ids, config.samples))
        runtime.on_main(lambda: output.record(complete=True))
    runtime.say(f"{ids:,} identities × {config.samples} images, {made:,.0f} of them new")
    runtime.say(output.closing_message(PREVIEW, "train_recog data={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("generate", GenerateConfig, main)
