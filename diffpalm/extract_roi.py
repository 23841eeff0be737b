"""Crop the palm out of each hand photo, fingers up, at the scale of Tongji's ROIs."""

from dataclasses import dataclass
from pathlib import Path

from diffpalm import cli
from diffpalm.config import CommandConfig
from diffpalm.errors import require, require_range
from diffpalm.runtime.files import digest_files, digest_value
from diffpalm.runtime.output import Output


@dataclass
class ExtractRoiConfig(CommandConfig):
    data: str | None
    size: int
    mirror: bool
    landmarker: str | None

    def __post_init__(self) -> None:
        require(self.data, "set data= to a folder of hand photos")
        require_range("size", self.size, 32, 1024)


def main(config: ExtractRoiConfig) -> Path:
    from diffpalm.data.datasets import CONTACT_SHEET
    from diffpalm.data.images import find_images
    from diffpalm.stages.photos import find_landmarker, open_cropper
    from diffpalm.stages.roi_folder import REJECTED, crop_photos

    root = Path(str(config.data)).expanduser()
    targets = {photo: photo.relative_to(root).with_suffix(".png") for photo in find_images(root)}
    owners: dict[str, Path] = {}
    for photo, target in targets.items():
        owner = owners.setdefault(str(target).lower(), photo)
        require(owner == photo, f"{owner} and {photo} would both become {target}: rename one")
    landmarker = find_landmarker(config.landmarker)

    photos = digest_value([list(owners), digest_files(targets)])
    output = Output.of("extract_roi", config, "rois", data=photos, landmarker=digest_files([landmarker]))
    require(not output.folder.resolve().is_relative_to(root.resolve()), f"out={output.folder} lies inside data={root}")
    with open_cropper(landmarker, config.size) as crop, output.claim(config) as folder:
        rejected = crop_photos(root, targets, crop, config.mirror, folder)
        output.record(complete=True, photos=len(targets), rejected=rejected)
    require(rejected < len(targets), f"no photo in {root} could be cropped: {folder / REJECTED} says why")
    reasons = f" {folder / REJECTED} says why the others were not." if rejected else ""
    print(f"Cropped {len(targets) - rejected:,} of {len(targets):,} photos.{reasons}")
    print(output.closing_message(CONTACT_SHEET, "evaluate data={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("extract_roi", ExtractRoiConfig, main)
