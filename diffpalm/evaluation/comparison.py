"""One table and one DET plot for all the recognisers of an evaluation, and how far each is from the first."""

from pathlib import Path
from typing import Any

from diffpalm.artifacts.figures import save_figure
from diffpalm.artifacts.tables import number, write_tables
from diffpalm.evaluation.plots import cmc_figure, det_figure
from diffpalm.evaluation.tables import IDENTIFICATION_LEGEND, LEGEND, TITLES
from diffpalm.metrics.bootstrap import intervals
from diffpalm.metrics.identification import FNIR_KEYS, RANK_KEYS
from diffpalm.metrics.verification import TAR_KEYS, Verification

type Results = dict[str, dict[str, Verification]]  # by recogniser, then by dataset


def differences(results: Results) -> dict[str, Any]:
    """Each later recogniser's rates less the first one's. Both are resampled with the same palms."""
    (_, base), *others = results.items()

    def between(ours: Verification, theirs: Verification) -> dict[str, Any]:
        bounds = intervals({key: ours.draws[key] - theirs.draws[key] for key in ours.draws})
        keys = (key for key in ("eer", *TAR_KEYS) if ours.metrics[key] is not None)
        return {key: ours.metrics[key] - theirs.metrics[key] for key in keys} | {"intervals": bounds}

    return {name: {dataset: between(sets[dataset], base[dataset]) for dataset in base} for name, sets in others}


def write_comparison(folder: Path, results: Results) -> None:
    first, sets = next(iter(results.items()))
    searched = any("cmc" in each.metrics for each in sets.values())
    keys = ["accuracy", "eer", *TAR_KEYS, *[*RANK_KEYS, *FNIR_KEYS] * searched]
    keys = [key for key in keys if any(each.metrics.get(key) is not None for each in sets.values())]
    shown = [["Dataset", "Recogniser", *(TITLES[key] for key in keys)]]
    records = [["Dataset", "Recogniser", *(TITLES[key] + part for key in keys for part in ("", " low", " high"))]]
    gaps = differences(results)
    for dataset in sets:
        rows = [(name, each[dataset].metrics) for name, each in results.items()]
        for name, metrics in rows + [(f"{name} less {first}", each[dataset]) for name, each in gaps.items()]:
            cells = [(metrics.get(key), *metrics.get("intervals", {}).get(key, (None, None))) for key in keys]
            shown.append([dataset, name, *(_with_interval(*cell) for cell in cells)])
            records.append([dataset, name, *(number(x, 6) for cell in cells for x in cell)])
    save_figure(folder / "det.png", det_figure(results))
    if searched:
        save_figure(folder / "cmc.png", cmc_figure(results))
    notes = [LEGEND, IDENTIFICATION_LEGEND * searched, "The 95% intervals resample palms."]
    notes += ["A difference whose interval holds 0 may be chance."] * bool(gaps)
    write_tables(folder, shown, records, " ".join(notes))


def _with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) + ("" if low is None else f" [{number(low)}, {number(high)}]")
