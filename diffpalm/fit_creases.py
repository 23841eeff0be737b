"""Fit the crease prior: to the creases of your palms, to labelled principal lines, or to both."""

from dataclasses import dataclass, replace
from pathlib import Path

from diffpalm import cli
from diffpalm.config import ASSETS, PRIOR_FILE, default_values
from diffpalm.data.config import DATA_KEYS, DataConfig
from diffpalm.errors import require, require_positive
from diffpalm.runtime.files import digest_value
from diffpalm.runtime.output import Output


@dataclass
class FitCreasesConfig(DataConfig):
    labels: str | None
    outlier_fence: float | None

    def __post_init__(self) -> None:
        require(self.data or self.labels, "set data= to palm ROIs, or labels= to a JSON file or a LabelMe folder")
        if self.outlier_fence is not None:
            require_positive("outlier_fence", self.outlier_fence)
        super().__post_init__()


def main(config: FitCreasesConfig) -> Path:
    from tqdm import tqdm

    from diffpalm.creases.fitting import centred, fit_gaussians, fit_quartics
    from diffpalm.creases.mixture import fit_mixture
    from diffpalm.creases.priors import crease_sampler
    from diffpalm.data.crease_labels import read_labels
    from diffpalm.data.datasets import open_datasets
    from diffpalm.data.images import write_png
    from diffpalm.data.lineage import Lineage
    from diffpalm.data.priors import read_fit, write_fit
    from diffpalm.report.crease_plots import histograms_figure, normality_figure
    from diffpalm.report.figures import save_figure
    from diffpalm.report.sheets import contact_sheet

    datasets = open_datasets(config.sources("train"), need_identities=False)
    labelled = read_labels(Path(config.labels).expanduser()) if config.labels else []
    labels = digest_value([[line.tolist() for line in palm] for palm in labelled])
    data = [palms.digest() for palms in datasets]
    output = Output.of("fit_creases", config, "prior", DATA_KEYS, labels=labels, data=data)
    with output.claim(config) as folder:
        if not output.finished(PRIOR_FILE):
            if datasets:
                from diffpalm.stages.crease_tracing import traced_palms, tracing_sheet  # labels alone need no torch

                print(*datasets, sep="\n")
                mixture = fit_mixture(list(traced_palms(datasets)))
                write_png(folder / "traced.png", tracing_sheet(datasets[0]))
            else:
                mixture = fit_mixture([list(map(centred, palm)) for palm in labelled])
            if labelled:
                quartics = fit_quartics(labelled)
                fit = fit_gaussians(quartics, config.outlier_fence, mixture)
                miss = 64 * quartics.residuals.mean()
                print(f"{len(labelled):,} palms. A quartic misses its line by {miss:.2f} px at 128×128.")
                plots = {"normality": normality_figure, "histograms": histograms_figure}
                for name, plot in tqdm(plots.items(), "Plotting"):
                    save_figure(folder / f"{name}.png", plot(quartics, config.outlier_fence))
            else:
                fit = replace(read_fit(ASSETS / PRIOR_FILE)[0], mixture=mixture)
            write_fit(folder / PRIOR_FILE, fit, Lineage.of(datasets))
            prior = default_values("generate", {"prior": "mixture" if datasets else "polynomial"}).prior
            samplers = [crease_sampler(prior, fit, gamma, seed=0) for gamma in (0.25, 0.5, 1, 2, 4)]  # Fig. 12
            write_png(folder / "gamma.png", contact_sheet([[sample(i, 128) for i in range(8)] for sample in samplers]))
            output.record(complete=True)
    print(output.closing_message(PRIOR_FILE, "generate crease_fit={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("fit_creases", FitCreasesConfig, main)
