"""Crop the palm out of each hand photo, fingers up, at the scale of Tongji's ROIs."""

import functools
from dataclasses import dataclass
from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.files import digest_files, digest_value
from diffpalm.artifacts.output import MANIFEST, Output, read_manifest
from diffpalm.artifacts.paths import CONTACT_SHEET
from diffpalm.artifacts.records import peek_record
from diffpalm.errors import require, require_range

_SOURCES = "sources"  # in the manifest: the digest of each ROI's photo


@dataclass
class ExtractRoiConfig:
    out: str | None
    data: str | None
    size: int
    mirror: bool
    landmarker: str | None

    def __post_init__(self) -> None:
        require(self.data, "set data= to a folder of hand photos")
        require_range("size", self.size, 32, 1024)


def main(config: ExtractRoiConfig) -> Path:
    from diffpalm.cropping.cropper import find_landmarker, make_cropper
    from diffpalm.cropping.folder import REJECTED, crop_photos
    from diffpalm.data.folders import find_images

    root = Path(str(config.data)).expanduser()
    targets = {photo: photo.relative_to(root).with_suffix(".png") for photo in find_images(root)}
    owners: dict[str, Path] = {}
    for photo, target in targets.items():
        owner = owners.setdefault(str(target).lower(), photo)
        require(owner == photo, f"{owner} and {photo} would both become {target}: rename one")
    landmarker = find_landmarker(config.landmarker)

    photos = digest_value([list(owners), digest_files(targets)])
    sources = {target.as_posix(): digest_files([photo])[:16] for photo, target in targets.items()}
    output = Output("extract_roi", config, "rois", data=photos, landmarker=digest_files([landmarker]))
    output.growing = ["data"] * (_SOURCES in peek_record(output.folder / MANIFEST))

    def keep_sources() -> None:
        """Photos may be added, but no ROI may outlive the photo that it was cut from."""
        for name, digest in read_manifest(output.folder).get(_SOURCES, {}).items():
            cause = f"{output.folder / name} was cut from a photo that is no longer in {root}"
            require(
                sources.get(name) == digest or not (output.folder / name).exists(),
                f"{cause}: delete it, or choose another out",
            )
        output.record(**{_SOURCES: sources})

    crop = make_cropper(landmarker, config.size)
    output.produce(functools.partial(crop_photos, root, targets, crop, config.mirror), check=keep_sources)
    folder, rejected = output.folder, read_manifest(output.folder)["rejected"]
    require(rejected < len(targets), f"no photo in {root} could be cropped: {folder / REJECTED} says why")
    reasons = f" {folder / REJECTED} says why the others were not." if rejected else ""
    print(f"Cropped {len(targets) - rejected:,} of {len(targets):,} photos.{reasons}")
    return output.announce(CONTACT_SHEET, "evaluate data={out}")


if __name__ == "__main__":
    cli.run("extract_roi", ExtractRoiConfig, main)
