"""Take MediaPipe's hand landmarker or face detector from its 0.10.21 wheel, where their own address is blocked."""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from diffpalm.artifacts.files import atomic

NETWORKS = {
    "hand_detector.tflite": "mediapipe/modules/palm_detection/palm_detection_full.tflite",
    "hand_landmarks_detector.tflite": "mediapipe/modules/hand_landmark/hand_landmark_full.tflite",
}
FACE_DETECTOR = "mediapipe/modules/face_detection/face_detection_short_range.tflite"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a .task file for the hand landmarker, or .tflite for faces")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder:
        # Only data is taken from the wheel, so one platform's serves all.
        any_machine = ["--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_28_x86_64"]
        download = ["download", "--quiet", "--no-deps", *any_machine, "--dest", folder, "mediapipe==0.10.21"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        wheel = zipfile.ZipFile(next(Path(folder).glob("*.whl")))
        with wheel, atomic(out) as partial:
            if out.suffix == ".tflite":
                partial.write_bytes(wheel.read(FACE_DETECTOR))
            else:
                with zipfile.ZipFile(partial, "w") as task:
                    for name, source in NETWORKS.items():
                        task.writestr(zipfile.ZipInfo(name), wheel.read(source))
    print(f"Wrote {out}")


if __name__ == "__main__":
    main()
