"""Results as text."""

import textwrap
from collections.abc import Sequence
from typing import Any

from diffpalm.metrics.identification import FNIR_KEYS, RANK_KEYS
from diffpalm.metrics.verification import FMR_KEYS, RATE_KEYS, TAR_KEYS

TITLES = {key: key.upper().replace("1E", "1e") for key in (*RATE_KEYS, *RANK_KEYS, *FNIR_KEYS, "fdr")}
TITLES |= {key: f"Rank-{rank}" for key, rank in RANK_KEYS.items()} | {"accuracy": "Fold accuracy"}
LEGEND = (
    "EER is the error rate at which false accepts equal false rejects. TAR@1e-3 is the share of one palm's pairs that "
    "are accepted when 1 in 1,000 of strangers' pairs is, and so on; it is missing where there are fewer such pairs."
)
IDENTIFICATION_LEGEND = (
    "Rank-k is the share of probes whose palm is among the best k. FNIR@1e-1 is the share not named first and above "
    "the threshold that 1 in 10 unenrolled probes passes, and so on."
)
_OTHER_LEGEND = (
    "FMR100 and FMR1000 are the false reject rates at 1 stranger in 100 and in 1,000. Rank-1 is the share of images "
    "whose best match is their own palm. FDR grows as genuine (one palm) and impostor (two palms) scores part."
)


def leading_rate(measured: Sequence[str]) -> str:
    """Of the TAR keys that have a figure. The rarest rests on a handful of pairs, so the one before it leads."""
    return measured[-2] if len(measured) > 1 else measured[0] if measured else "eer"


def results_table(datasets: dict[str, dict[str, Any]], mean: dict[str, Any]) -> str:
    """A column for each dataset, with intervals and thresholds, then the reason for each missing rate."""
    columns = datasets | ({"(mean)": mean} if len(datasets) > 1 else {})
    rows = [["", *columns]]
    for key in filter(mean.__contains__, TITLES):
        rows.append([TITLES[key], *(_cell(metrics, key) for metrics in columns.values())])
    for kind in ("genuine", "impostor"):
        template = f"{{{kind}_mean:.3f}} ± {{{kind}_std:.3f}}, {{{kind}_pairs:,}} pairs"
        cells = (template.format_map(metrics) for metrics in datasets.values())
        rows.append([kind.capitalize(), *cells, *[""] * (len(columns) - len(datasets))])
    lines = aligned(rows)
    lines.append("Rates are fractions, [95% intervals] resample identities, and @ gives the threshold.")
    lines += textwrap.wrap(" ".join([LEGEND, _OTHER_LEGEND, IDENTIFICATION_LEGEND * ("rank5" in mean)]), 110)
    for name, metrics in datasets.items():
        for key, one_in in (TAR_KEYS | FMR_KEYS).items():
            if metrics[key] is None:
                reason = f"it needs {one_in:,} impostor pairs, and {name} has {metrics['impostor_pairs']:,}"
                lines.append(f"{TITLES[key]} is null: {reason}.")
    return "\n".join(lines)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cell(metrics: dict[str, Any], key: str) -> str:
    if metrics[key] is None:
        return "null"
    text = f"{metrics[key]:.4f}"
    if f"{key}_std" in metrics:
        text += f" ± {metrics[f'{key}_std']:.4f}"
    if interval := metrics.get("intervals", {}).get(key):
        text += f" [{interval[0]:.4f}, {interval[1]:.4f}]"
    if (threshold := metrics.get("thresholds", {}).get(key)) is not None:
        text += f" @ {threshold:.4f}"
    return text
