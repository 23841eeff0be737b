"""Results as text."""

from collections.abc import Sequence
from typing import Any

from diffpalm.metrics.verification import FMR_KEYS, RATE_KEYS, TAR_KEYS

TITLES = {key: key.upper().replace("1E", "1e") for key in (*RATE_KEYS, "fdr")} | {"rank1": "Rank-1"}


def results_table(datasets: dict[str, dict[str, Any]], mean: dict[str, Any]) -> str:
    """A column for each dataset, with intervals and thresholds, then the reason for each missing rate."""
    columns = datasets | ({"(mean)": mean} if len(datasets) > 1 else {})
    rows = [["", *columns]]
    if "accuracy" in mean:
        rows.append(["Fold accuracy", *(_cell(metrics, "accuracy") for metrics in columns.values())])
    rows += [[title, *(_cell(metrics, key) for metrics in columns.values())] for key, title in TITLES.items()]
    for kind in ("genuine", "impostor"):
        template = f"{{{kind}_mean:.3f}} ± {{{kind}_std:.3f}}, {{{kind}_pairs:,}} pairs"
        cells = (template.format_map(metrics) for metrics in datasets.values())
        rows.append([kind.capitalize(), *cells, *[""] * (len(columns) - len(datasets))])
    lines = aligned(rows)
    lines.append("Rates are fractions, [95% intervals] resample identities, and @ gives the threshold.")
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
