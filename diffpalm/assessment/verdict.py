"""An assessment in plain words, and as a table."""

from typing import Any, NamedTuple

from diffpalm.evaluation.tables import aligned

_HEALTHY = 0.95
_LEAST_VARIATION = 0.9  # of the real set's
_FEWEST_TO_JUDGE = 60  # fewer cases cannot show a rate of _HEALTHY, even if none fails (the rule of three)


class Finding(NamedTuple):
    good: bool | None  # None if there is no telling
    text: str


def findings(metrics: dict[str, Any], real: dict[str, Any] | None) -> list[Finding]:
    unique, consistent = metrics["uniqueness"], metrics["consistency"]
    detail, count = f"{unique:.1%} resemble no earlier one", metrics["identities"]
    found = [_judged(unique >= _HEALTHY, "Identities are distinct", "Many identities look alike", detail, count)]
    if consistent is None:
        found.append(Finding(None, "Consistency and variation need two identities, and two images of one."))
    else:
        detail = f"{consistent:.1%} of images lie close to their own identity, and the EER is {metrics['eer']:.2%}"
        praise, blame = "Identities hold together", "Identities drift"
        found.append(_judged(consistent >= _HEALTHY, praise, blame, detail, metrics["images"]))
        if not metrics["diversity"]:
            found.append(Finding(False, "Samples do not vary: each identity's images are all the same."))
        elif real and real["variation"]:
            ratio = metrics["variation"] / real["variation"]
            detail = f"to the recogniser, an identity's images differ {ratio:.2f} times as much as a real palm's"
            found.append(_judged(ratio >= _LEAST_VARIATION, "Samples vary enough", "Samples vary too little", detail))
    if not real:
        return [*found, Finding(None, "Realism and leaks were not checked: set real= to the generator's real palms.")]

    if metrics["fid"] is not None:
        floor = metrics["realism"]["real_halves"]["fid"]
        detail = f"FID is {metrics['fid']:.3g}, where two halves of the real set give {floor:.3g}"
        praise, blame = "The images pass for real", "The images can be told from real ones"
        found.append(_judged(metrics["fid"] <= 2 * floor, praise, blame, detail, metrics["realism"]["images"]))
    leak = metrics["leak"]
    detail = (
        f"{leak['copies']:,} identities are near copies of a real palm, and {leak['matches']:,} match one "
        f"where chance gives {leak['expected_by_chance']:.1f}"
    )
    leaking = _judged(not leak["found"], "No leak was found", "Real people leak into this set. Do not share it", detail)
    if suspects := ", ".join(leak["suspect_labels"][:10]):
        found.append(Finding(None, f"These real palms match another, so check their labels: {suspects}."))
    return [leaking, *found] if leak["found"] else [*found, leaking]


def _judged(good: bool, praise: str, blame: str, detail: str, cases: int | None = None) -> Finding:
    if good and cases is not None and cases < _FEWEST_TO_JUDGE:
        return Finding(None, f"{cases} are too few to judge whether {praise.lower()}: {detail}.")
    return Finding(good, f"{praise if good else blame}: {detail}.")


_ROWS = {
    "Identities": "identities",
    "Images": "images",
    "Uniqueness (U_class)": "uniqueness",
    "Consistency (C_identity)": "consistency",
    "Diversity (D_intra)": "diversity",
    "Variation (1 − genuine mean)": "variation",
    "Images in the pair scores": "scored_images",
    "Genuine mean": "genuine_mean",
    "Impostor mean": "impostor_mean",
    "EER": "eer",
    "FMR100": "fmr100",
    "FMR1000": "fmr1000",
    "FDR": "fdr",
    "EER, real impostors": "against_real.eer",
    "FMR100, real impostors": "against_real.fmr100",
    "FMR1000, real impostors": "against_real.fmr1000",
    "FDR, real impostors": "against_real.fdr",
    "FID": "fid",
    "FID, real halves": "realism.real_halves.fid",
    "CMMD": "cmmd",
    "CMMD, real halves": "realism.real_halves.cmmd",
    "Images in FID and CMMD": "realism.images",
    "Precision": "precision",
    "Precision, real halves": "realism.real_halves.precision",
    "Recall": "recall",
    "Recall, real halves": "realism.real_halves.recall",
    "Images in precision and recall": "realism.images_for_precision_and_recall",
    "Quality (CR-FIQA)": "quality.mean",
    "Near copies of a real palm": "leak.copies",
    "Matches with a real palm": "leak.matches",
    "Matches expected by chance": "leak.expected_by_chance",
    "Palms in the seen and unseen sets": "leak.unseen.palms",
    "Matches, seen set": "leak.unseen.seen_matches",
    "Matches, unseen set": "leak.unseen.unseen_matches",
    "Median nearest score, seen set": "leak.unseen.seen_median",
    "Median nearest score, unseen set": "leak.unseen.unseen_median",
}


def figures_table(record: dict[str, Any]) -> list[list[str]]:
    """A column for each dataset and one for the real palms. Rows that nothing filled are left out."""
    columns = record["datasets"] | ({"(real)": record["real"]} if record["real"] else {})
    rows = [[title, *(_cell(metrics, path) for metrics in columns.values())] for title, path in _ROWS.items()]
    return [["", *columns], *(row for row in rows if any(row[1:]))]


def _cell(value: Any, path: str) -> str:
    for key in path.split("."):
        value = value and value[key]
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.4f}"


def method_notes(record: dict[str, Any]) -> list[str]:
    method, realism = record["method"], record["realism"]
    notes = [f"Identities and quality are scored by recogniser={method['recogniser']}, at r = {method['threshold']}."]
    if not method["recogniser_trained_on_real"]:
        notes.append("It saw only synthetic palms and flatters its own generator: prefer one trained on real palms.")
    relative = method["diversity_relative_to"]
    unit = f"relative to {relative}" if relative else "the mean pixel distance from an identity's mean image"
    notes.append(f"Diversity is {unit}.")
    if realism:
        exception = ", except CMMD" if realism["comparable_with_published"] else ""
        notes.append(f"Realism uses {realism['extractor']}, and is not comparable with published figures{exception}.")
    return notes


def summary_text(record: dict[str, Any]) -> str:
    lines = [*aligned(figures_table(record)), *method_notes(record)]
    for name, metrics in record["datasets"].items():
        lines += ["", name, *(f"- {finding.text}" for finding in findings(metrics, record["real"]))]
    return "\n".join(lines)
