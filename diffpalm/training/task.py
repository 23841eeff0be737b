"""What the loop is given: a task to train, and a validator that scores its weights."""

from typing import Any

from torch import Tensor, nn

from diffpalm.recognition.margins import MarginClassifier
from diffpalm.training.divergence import Probe
from diffpalm.training.early_stopping import EarlyStopping
from diffpalm.training.logger import Logger


class Task(nn.Module):
    network: Any  # a Network: the part that is averaged and saved
    compiles_on_cpu = False
    replays = False  # batches are tensors on the CPU, and `forward` suits runtime/graphs.py
    reads_ahead = False  # `make_batch` leaves the device alone, so that another thread may run it
    adam_betas = (0.9, 0.999)

    def make_batch(self, step: int, rows: slice) -> Any:
        """These rows of this step's global batch. It must depend on nothing else: that makes resuming exact."""
        raise NotImplementedError

    def forward(self, batch: Any, progress: Tensor) -> Tensor:
        """The batch's mean loss. `progress` is the share of the run that is done."""
        raise NotImplementedError

    def check(self, step: int, progress: float) -> None:
        """Before each step, stop a run that has failed."""

    def sampling_classifier(self) -> MarginClassifier | None:
        """One that compares each step with only its batch's `sampled_classes`, so that ranks can share it out."""
        return None

    def finalise(self, network: Any) -> None:
        """Fit what needs the final weights. Runs on rank 0."""


class Validator:
    """It runs on rank 0, on the EMA weights, and leaves them as they are."""

    early_stopping: EarlyStopping | None = None

    def validate(self, network: Any, logger: Logger) -> dict[str, Any]:
        """What to store with the weights. The floats are also logged."""
        return {}

    def probe(self, network: Any) -> list[Probe]:
        """What shows that a run diverged, even with nothing held out."""
        return []

    def score(self, network: Any) -> float:
        """What early stopping watches after each epoch; higher is better."""
        raise NotImplementedError
