"""Export a recogniser to ONNX, or with data= its embeddings of those palms to an .npz file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.artifacts.files import atomic
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import RECOGNISER_FILE, locate
from diffpalm.artifacts.records import ADAPTED, digest_named, peek_record
from diffpalm.config import inline
from diffpalm.data.config import DATA_KEYS, DataKeys
from diffpalm.errors import require
from diffpalm.runtime.config import RuntimeConfig, say


@dataclass
class ExportConfig:
    out: str | None
    recogniser: str
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        self.dataset.require_one()
        suffix = Path(self.out).suffix.lower() if self.out else self.suffix()
        require(suffix == self.suffix(), "out must end in .onnx, or in .npz with data=")

    def suffix(self) -> str:
        return ".npz" if self.dataset.data else ".onnx"


def main(config: ExportConfig) -> Path:
    from diffpalm.data.copies import without_copies
    from diffpalm.data.folders import was_mirrored
    from diffpalm.data.roi_check import open_rois

    datasets = open_rois(config.dataset.sources("test"), need_identities=False)
    # The file is scored as it is, with no images left to check.
    datasets = [palms if palms.naming == "single" else without_copies(palms) for palms in datasets]
    inputs = {"recogniser": digest_named("recogniser", config.recogniser, RECOGNISER_FILE)}
    output = Output("export", config, "export", DATA_KEYS, data=[palms.digest() for palms in datasets], **inputs)
    path = output.folder if config.out else output.folder.with_suffix(config.suffix())
    record = peek_record(locate("recogniser", config.recogniser, RECOGNISER_FILE))
    if not datasets and ADAPTED in record.get("training", {}):
        path = path if config.out else path.with_name(f"PRIVATE-{path.name}")
        cause = f"recogniser={config.recogniser} is adapted, so its export could identify the palms it was fitted to"
        require(path.name.startswith("PRIVATE"), f"{cause}: give out= a name that starts with PRIVATE")
    require(not path.exists(), f"out={path} already exists: remove it, or choose another name")

    import numpy as np

    from diffpalm.artifacts.adaptations import load_adapted
    from diffpalm.artifacts.onnx_export import export_onnx
    from diffpalm.evaluation.embedding import embed_palms, ready_recogniser
    from diffpalm.runtime.device import start_runtime

    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial, partial.open("wb") as file:
        if datasets:
            partial.chmod(0o600)
            say(palms := datasets[0])
            identities, sessions = zip(*palms.labels, strict=True)
            network = ready_recogniser(config.recogniser, start_runtime(config.runtime)).network
            mirror = was_mirrored(palms.paths[0])
            settings = output.settings | ({} if mirror is None else {"mirror": mirror})
            arrays: dict[str, Any] = {"embeddings": embed_palms(network, palms), "labels": identities}
            arrays |= {"paths": palms.relative_paths(), "config": json.dumps(settings)}
            np.savez(file, **(arrays if None in sessions else arrays | {"sessions": sessions}))
        else:
            stored = load_adapted(config.recogniser)
            metadata = {"spec": asdict(stored.network.spec), "calibration": stored.training.get("calibration")}
            contents, error = export_onnx(stored.network, {key: json.dumps(value) for key, value in metadata.items()})
            file.write(contents)
            print(f"onnxruntime agrees with PyTorch to {error:.1e}")
    print(f"Wrote {path}" + ". Embeddings are biometric templates: keep it private." * bool(datasets))
    return path


if __name__ == "__main__":
    cli.run("export", ExportConfig, main)
