"""The figures that a training run ends with, in words."""

from typing import Any

from diffpalm.evaluation.thresholds import threshold_lines
from diffpalm.metrics.verification import TAR_KEYS

_FIGURES = {
    "held_out_loss": "Denoising loss on the held-out palms: {:.4f}",
    "critic_loss": "The critic's loss: {:.2f}, where 2 means that it cannot tell made palms from real ones",
    "train_accuracy": "Training images whose palm it names: {:.1%}",
    "pairs_accuracy": "Accuracy on the listed pairs: {:.2%}",
    "held_out_eer": "Equal error rate on the validation palms: {:.2%}",
} | {
    f"held_out_{key}": f"Owners accepted there, where 1 stranger in {one_in:,} is: {{:.2%}}"
    for key, one_in in TAR_KEYS.items()
}


def summary_lines(training: dict[str, Any]) -> list[str]:
    figures = (text.format(training[key]) for key, text in _FIGURES.items() if key in training)
    thresholds = threshold_lines(training["calibration"]) if "calibration" in training else []
    return [f"Trained for {training['steps']:,} steps in {training['minutes']:g} minutes.", *figures, *thresholds]
