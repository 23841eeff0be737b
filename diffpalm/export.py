"""Export a recogniser to ONNX, or with data= its embeddings of those palms to an .npz file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.config import RECOGNISER_FILE
from diffpalm.data.config import DATA_KEYS, DataConfig
from diffpalm.errors import require
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.files import atomic, digest_named
from diffpalm.runtime.output import Output


@dataclass
class ExportConfig(DataConfig, RuntimeConfig):
    recogniser: str

    def __post_init__(self) -> None:
        require(not isinstance(self.data, list), "data= takes one dataset here")
        require(
            not self.out or Path(self.out).suffix.lower() == self.suffix(),
            "out must end in .onnx, or in .npz with data=",
        )
        super().__post_init__()

    def suffix(self) -> str:
        return ".npz" if self.data else ".onnx"


def main(config: ExportConfig) -> Path:
    from diffpalm.data.datasets import open_datasets

    datasets = open_datasets(config.sources("test"), need_identities=False)
    inputs = {"recogniser": digest_named("recogniser", config.recogniser, RECOGNISER_FILE)}
    output = Output.of("export", config, "export", DATA_KEYS, data=[palms.digest() for palms in datasets], **inputs)
    path = output.folder if config.out else output.folder.with_suffix(config.suffix())
    require(not path.exists(), f"out={path} already exists: remove it, or choose another name")

    import numpy as np

    from diffpalm.runtime.device import start_runtime
    from diffpalm.stages.embedding import embed_palms, ready_recogniser
    from diffpalm.stages.models import load_recogniser
    from diffpalm.stages.onnx_export import export_onnx

    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial, partial.open("wb") as file:
        if datasets:
            print(palms := datasets[0], flush=True)
            identities, sessions = zip(*palms.labels, strict=True)
            arrays: dict[str, Any] = {
                "embeddings": embed_palms(ready_recogniser(config.recogniser, start_runtime(config)).network, palms),
                "paths": [image.as_posix() for image in palms.paths],
                "labels": identities,
                "config": json.dumps(asdict(config)),
            }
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
