"""The work of `assess`: each dataset is embedded once, and the real palms once for all of them."""

from pathlib import Path
from typing import Any

from diffpalm.assessment.config import AssessConfig
from diffpalm.assessment.features import load_extractor
from diffpalm.assessment.identities import Assessment, assess_identities
from diffpalm.assessment.leak_audit import Auditor
from diffpalm.assessment.realism import Realism
from diffpalm.data.datasets import Palms
from diffpalm.data.provenance import own_lineage, require_unseen
from diffpalm.errors import require
from diffpalm.evaluation.embedding import ready_recogniser
from diffpalm.evaluation.profiles import profile_palms
from diffpalm.runtime.device import Runtime


class Assessor:
    def __init__(self, config: AssessConfig, runtime: Runtime, real: Palms | None, unseen: Palms | None) -> None:
        self.config, self.reference = config, ready_recogniser(config.recogniser, runtime)
        self.real: Assessment | None = None
        if real is None:
            return
        require(len(real.identities) > 1, "real= needs at least two identities")
        if unseen:
            require_unseen(own_lineage(real), unseen, "real=", "unseen= must be other palms")
        network = self.reference.network
        extractor = load_extractor(config.features, network, Path(config.recogniser).name, runtime.device)
        self._one_recogniser = config.leak_recogniser == config.recogniser
        auditing = ready_recogniser(config.leak_recogniser, runtime, "leak_recogniser")
        self._auditor = Auditor(auditing, real, unseen, config.show_real)
        self._realism = Realism(real, extractor, config.realism_images)
        profile = self._auditor.real if self._one_recogniser else profile_palms(real, network)
        self.real = assess_identities(profile, network, config.threshold, None)

    def assess(self, palms: Palms) -> Assessment:
        network, threshold = self.reference.network, self.config.threshold
        if self.real is None:
            return assess_identities(profile_palms(palms, network), network, threshold, None)
        audited = profile_palms(palms, self._auditor.recogniser, self._auditor.galleries)
        profile = audited if self._one_recogniser else profile_palms(palms, network)
        result = assess_identities(profile, network, threshold, self.real.profile)
        result.leaks = self._auditor(audited)
        result.metrics |= self._realism(palms) | {"leak": result.leaks.metrics}
        return result

    def record(self, results: dict[str, Assessment], baseline: Palms | None) -> dict[str, Any]:
        """What metrics.json holds. The first dataset's figures also stand at its top level."""
        unit = 1.0
        if baseline:
            profiles = (r.profile for r in results.values() if set(r.profile.palms.paths) == set(baseline.paths))
            unit = float((next(profiles, None) or profile_palms(baseline, self.reference.network)).spreads.mean())
            require(unit > 0, f"baseline={self.config.baseline} has no variation within its identities")

        def figures(result: Assessment) -> dict[str, Any]:
            diversity = result.metrics["diversity"]
            return result.metrics | {"diversity": diversity and diversity / unit}

        method = {
            "recogniser": Path(self.config.recogniser).name,
            "recogniser_trained_on_real": bool(self.reference.training.get("trained_on_real")),
            "threshold": self.config.threshold,
            "diversity_relative_to": baseline and baseline.name,
        }
        datasets = {name: figures(result) for name, result in results.items()}
        first = next(iter(datasets.values()))
        return {**first, "method": method, "datasets": datasets, "real": self.real and figures(self.real)}
