"""The assessment as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from diffpalm.assessment.identities import Assessment
from diffpalm.assessment.leak_audit import public_names
from diffpalm.assessment.plots import nearest_real_figure, quality_curves, threshold_curves, tsne_figure
from diffpalm.assessment.verdict import figures_table, findings, method_notes
from diffpalm.data.datasets import Palms
from diffpalm.errors import InputError
from diffpalm.evaluation.plots import scores_figure

_SHOWN_IDENTITIES, _SHOWN_IMAGES, _WORST = 4, 6, 3


def render_page(
    record: dict[str, Any], results: dict[str, Assessment], real: Assessment | None, show_real: bool
) -> str:
    everything = results | ({"(real)": real} if real else {})
    metrics = {name: result.metrics for name, result in everything.items()}
    embeddings = {name: (r.profile.sample, r.profile.classes[r.profile.sample_rows]) for name, r in everything.items()}
    tsne, no_tsne = [], "t-SNE needs more images than these."
    try:
        if sum(len(classes) for _, classes in embeddings.values()) > 3:
            tsne = _plots([("A colour is a dataset, and a shape is one identity", tsne_figure(embeddings))])
    except InputError as error:  # a missing extra costs this one picture
        no_tsne = str(error)
    template = jinja2.Template((Path(__file__).parent / "page.html").read_text("utf-8"), autoescape=True)
    return template.render(
        sets=[_section(name, result, real, record, show_real) for name, result in results.items()],
        table=figures_table(record),
        notes=method_notes(record),
        scores=_plots((name, scores_figure({"": r.scores}, width=4.6)) for name, r in everything.items() if r.scores),
        curves=_plots(threshold_curves(metrics, record["method"]["threshold"])),
        quality=_plots(quality_curves(metrics)),
        tsne=tsne,
        no_tsne=no_tsne,
        show_real=show_real,
    )


def _section(
    name: str, result: Assessment, real: Assessment | None, record: dict[str, Any], show_real: bool
) -> dict[str, Any]:
    profile, leaks = result.profile, result.leaks
    names = public_names(profile.palms, show_real)

    def pictures(rows: Sequence[int] | np.ndarray) -> list[str | None]:
        """None for an image that is, or may be, a real person's."""
        chosen = profile.palms.take(rows)
        hidden = ~chosen.generated() | bool(chosen.manifest and chosen.manifest.get("depicts_real_people"))
        if leaks:
            hidden |= leaks.to_real[profile.classes[rows]] > leaks.metrics["match_threshold"]
        return [None if hide and not show_real else uri for hide, uri in zip(hidden, _pictures(chosen), strict=True)]

    def strip(caption: str, rows: Sequence[int] | np.ndarray) -> dict[str, Any]:
        return {"caption": caption, "pictures": pictures(rows)}

    samples = [strip(names[i], profile.rows_of(i)[:_SHOWN_IMAGES]) for i in range(min(len(names), _SHOWN_IDENTITIES))]
    closeness = np.bincount(profile.classes, profile.to_centre) / np.bincount(profile.classes)
    worst = []
    for i in closeness.argsort()[:_WORST].tolist() if result.scores else ():
        caption = f"{names[i]} is among the least consistent: {closeness[i]:.2f} to its centre"
        worst.append(strip(caption, profile.rows_of(i)[:_SHOWN_IMAGES]))
    scores, earlier = result.to_earlier
    for i in (i for i in np.argsort(-scores)[:_WORST].tolist() if i):
        rows = [*profile.rows_of(i)[: _SHOWN_IMAGES // 2], *profile.rows_of(earlier[i])[: _SHOWN_IMAGES // 2]]
        worst.append(strip(f"{names[i]} and {names[earlier[i]]} are among the most alike: {scores[i]:.2f}", rows))

    leak: dict[str, Any] = {"closest": []}
    if leaks and real:
        figure = nearest_real_figure(leaks.to_real, leaks.compared, leaks.metrics)
        leak["nearest"] = _plots([(f"Each identity of {name}", figure)])
        for pair, (row, real_row) in zip(leaks.metrics["closest"], leaks.closest_rows, strict=False):
            theirs = _pictures(real.profile.palms.take([real_row]), pair["mirrored"])[0] if show_real else None
            caption = "{identity} and real {real}{0}: {score:.2f}".format(", mirrored" * pair["mirrored"], **pair)
            leak["closest"].append({"caption": caption, "pictures": [*pictures([row]), theirs]})
    verdict = findings(record["datasets"][name], record["real"])
    return {"name": name, "findings": verdict, "samples": samples, "worst": worst} | leak


def _uri(kind: str, data: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _pictures(palms: Palms, mirrored: bool = False) -> list[str]:
    uris = []
    for pixels in next(palms.batches(128, 3)):
        image = Image.fromarray(pixels.transpose(1, 2, 0)[:, :: -1 if mirrored else 1])
        image.save(data := io.BytesIO(), "JPEG", quality=90)
        uris.append(_uri("jpeg", data))
    return uris


def _plots(figures: Iterable[tuple[str, Figure]]) -> list[dict[str, str]]:
    plots = []
    for caption, figure in figures:
        figure.savefig(data := io.BytesIO(), format="png", dpi=130)
        plots.append({"caption": caption, "uri": _uri("png", data)})
    return plots
