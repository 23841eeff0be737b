"""Fit the crease prior to labelled principal lines."""

from dataclasses import dataclass
from pathlib import Path

from diffpalm import cli
from diffpalm.config import PRIOR_FILE, CommandConfig, default_values
from diffpalm.errors import require, require_positive
from diffpalm.runtime.files import digest_value
from diffpalm.runtime.output import Output


@dataclass
class FitCreasesConfig(CommandConfig):
    labels: str | None
    outlier_fence: float | None

    def __post_init__(self) -> None:
        require(self.labels, "set labels= to a JSON file of labelled lines, or to a folder of LabelMe files")
        if self.outlier_fence is not None:
            require_positive("outlier_fence", self.outlier_fence)


def main(config: FitCreasesConfig) -> Path:
    from tqdm import tqdm

    from diffpalm.creases.fitting import fit_gaussians, fit_quartics
    from diffpalm.creases.priors import crease_sampler
    from diffpalm.data.crease_labels import read_labels
    from diffpalm.data.images import write_png
    from diffpalm.data.priors import write_fit
    from diffpalm.report.crease_plots import histograms_figure, normality_figure
    from diffpalm.report.figures import save_figure
    from diffpalm.report.sheets import contact_sheet

    palms = read_labels(Path(str(config.labels)).expanduser())
    quartics = fit_quartics(palms)
    fit = fit_gaussians(quartics, config.outlier_fence)
    print(f"{len(palms):,} palms. A quartic misses its line by {64 * quartics.residuals.mean():.2f} px at 128×128.")

    labels = digest_value([[line.tolist() for line in palm] for palm in palms])
    output = Output.of("fit_creases", config, "prior", labels=labels)
    with output.claim(config) as folder:
        write_fit(folder / PRIOR_FILE, fit, len(palms))
        for name, plot in tqdm({"normality": normality_figure, "histograms": histograms_figure}.items(), "Plotting"):
            save_figure(folder / f"{name}.png", plot(quartics, config.outlier_fence))
        prior = default_values("generate").prior
        samplers = [crease_sampler(prior, fit, gamma, seed=0) for gamma in (0.25, 0.5, 1, 2, 4)]  # Fig. 12
        write_png(folder / "gamma.png", contact_sheet([[sample(i, 128) for i in range(8)] for sample in samplers]))
        output.record(complete=True)
    print(output.closing_message(PRIOR_FILE, "generate crease_fit={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("fit_creases", FitCreasesConfig, main)
