"""The paper's diagnostics of the crease fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from diffpalm.creases.fitting import LINES, Quartics, inliers
from diffpalm.creases.gaussian import TERMS


def normality_figure(quartics: Quartics, fence: float | None) -> Figure:
    """Fig. 3: is the life line's a4 Gaussian, alone and together with a3?"""
    life = quartics.coefficients[:, 0]
    a3, a4 = life[inliers(life, fence), 3:].T
    figure = Figure((12, 3.8), layout="constrained")
    quantiles, histogram, contour = figure.subplots(1, 3)
    stats.probplot(a4, plot=quantiles)
    quantiles.set(title="Life line: Q-Q plot of $a_4$", ylabel="$a_4$")
    _histogram(histogram, a4)
    histogram.set(title="Histogram and densities", xlabel="$a_4$")
    histogram.legend()
    contour.plot(a4, a3, ".", color="0.6", markersize=2)
    if np.linalg.matrix_rank(np.cov(a4, a3), tol=1e-9) == 2:
        x, y = np.meshgrid(*(np.linspace(values.min(), values.max(), 80) for values in (a4, a3)))
        contour.contour(x, y, stats.gaussian_kde([a4, a3])([x.ravel(), y.ravel()]).reshape(x.shape))
    contour.set(title="Joint density", xlabel="$a_4$", ylabel="$a_3$")
    return figure


def histograms_figure(quartics: Quartics, fence: float | None) -> Figure:
    """Fig. 11: every coefficient and end point, over the lines that the Gaussians were fitted to."""
    titles = [*(f"$a_{power}$" for power in range(TERMS)), "start x", "end x"]
    figure = Figure((15, 6.5), layout="constrained")
    for line, row in enumerate(figure.subplots(len(LINES), len(titles))):
        kept = inliers(quartics.coefficients[:, line], fence)
        columns = np.concatenate([quartics.coefficients[kept, line], quartics.ends[kept, line]], axis=1).T
        for axes, title, values in zip(row, titles, columns, strict=True):
            _histogram(axes, values)
            axes.set(title=title, yticks=[])
        row[0].set_ylabel(f"{LINES[line]} ({kept.sum()} lines)")
    return figure


def _histogram(axes: Axes, values: np.ndarray) -> None:
    axes.hist(values, 30, range=(values.min() - 1e-6, values.max() + 1e-6), density=True, color="0.8")
    if values.std() > 1e-9:
        x = np.linspace(values.min(), values.max(), 200)
        axes.plot(x, stats.gaussian_kde(values)(x), label="kernel estimate")
        axes.plot(x, stats.norm.pdf(x, values.mean(), values.std(ddof=1)), "--", label="fitted Gaussian")
