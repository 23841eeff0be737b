"""The names of stored files, and the keys that point to them."""

from pathlib import Path

from diffpalm.errors import require

ASSETS = Path(__file__).resolve().parents[1] / "assets"
BUNDLED, BUNDLED_GREY = "bundled", "bundled_grey"
CHECKPOINT = "checkpoint.pt"
PREVIEW = "preview.png"
CONTACT_SHEET = "contact_sheet.jpg"  # beside the ROIs that extract_roi writes
METRICS = "metrics.json"
WORST_PICTURE = "PRIVATE-worst_pairs.png"
PRIVATE_FILE = "PRIVATE-palm-templates.bin"
ADAPTATION_FILE = "PRIVATE-adaptation.safetensors"  # beside the recogniser that adapt writes
GALLERY_SUFFIX = ".gallery"
PICKLED = (".pt", ".pth")  # the authors' checkpoint
PRIOR_FILE = "prior.json"
DEFORMATIONS_FILE = "deformations.json"
DESCRIPTOR_FILE = "descriptor.safetensors"
GENERATOR_FILE = "generator.safetensors"
PALM_CHECK_FILE = "palm_check.safetensors"
RECOGNISER_FILE = "recogniser.safetensors"
SKIN_MASK_FILE = "skin_mask.safetensors"


def locate(key: str, value: str, filename: str) -> Path:
    """The file that a key such as generator= names: the bundled one, the one in an output folder, or itself."""
    path = {BUNDLED: ASSETS, BUNDLED_GREY: ASSETS / f"grey_{filename}"}.get(value) or Path(value).expanduser()
    path = path / filename if path.is_dir() else path
    require(path.is_file(), f"{key}={value}: {path} does not exist")
    return path
