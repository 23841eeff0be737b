"""Export a recogniser to ONNX, or with data= its embeddings of those palms to an .npz file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.artifacts.files import atomic, digest_named
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.config import flat_values, inline
from diffpalm.data.config import DATA_KEYS, DataKeys
from diffpalm.errors import require
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class ExportConfig:
    out: str | None
    recogniser: str
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(not isinstance(self.dataset.data, list), "data= takes one dataset here")
        suffix = Path(self.out).suffix.lower() if self.out else self.suffix()
        require(suffix == self.suffix(), "out must end in .onnx, or in .npz with data=")

    def suffix(self) -> str:
        return ".npz" if self.dataset.data else ".onnx"


def main(config: ExportConfig) -> Path:
    from diffpalm.data.datasets import open_datasets

    datasets = open_datasets(config.dataset.sources("test"), need_identities=False)
    inputs = {"recogniser": digest_named("recogniser", config.recogniser, RECOGNISER_FILE)}
    output = Output("export", config, "export", DATA_KEYS, data=[palms.digest() for palms in datasets], **inputs)
    path = output.folder if config.out else output.folder.with_suffix(config.suffix())
    require(not path.exists(), f"out={path} already exists: remove it, or choose another name")

    import numpy as np

    from diffpalm.artifacts.models import load_recogniser
    from diffpalm.artifacts.onnx_export import export_onnx
    from diffpalm.evaluation.embedding import embed_palms, ready_recogniser
    from diffpalm.runtime.device import start_runtime

    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial, partial.open("wb") as file:
        if datasets:
            print(palms := datasets[0], flush=True)
            identities, sessions = zip(*palms.labels, strict=True)
            network = ready_recogniser(config.recogniser, start_runtime(config.runtime)).network
            arrays: dict[str, Any] = {"embeddings": embed_palms(network, palms), "labels": identities}
            arrays |= {"paths": [image.as_posix() for image in palms.paths], "config": json.dumps(flat_values(config))}
            np.savez(file, **(arrays if None in sessions else arrays | {"sessions": sessions}))
        else:
            stored = load_recogniser(config.recogniser)
            metadata = {"spec": asdict(stored.network.spec), "calibration": stored.training.get("calibration")}
            contents, error = export_onnx(stored.network, {key: json.dumps(value) for key, value in metadata.items()})
            file.write(contents)
            print(f"onnxruntime agrees with PyTorch to {error:.1e}")
    print(f"Wrote {path}")
    return path


if __name__ == "__main__":
    cli.run("export", ExportConfig, main)
