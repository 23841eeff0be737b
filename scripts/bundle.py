"""Copy trained weights into the package in float16: python scripts/bundle.py generator runs/g"""

import argparse

from named_sets import open_named

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import load_generator, load_recogniser, save_model
from diffpalm.artifacts.paths import ASSETS, GENERATOR_FILE, RECOGNISER_FILE
from diffpalm.data.provenance import lineage_of

LIMIT_MB = 17
KINDS = {"generator": (load_generator, GENERATOR_FILE), "recogniser": (load_recogniser, RECOGNISER_FILE)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("run", help="the output folder of its training")
    parser.add_argument("--seen", nargs="+", default=[], help="other images of its training palms, to refuse as tests")
    arguments = parser.parse_args()
    load, filename = KINDS[arguments.kind]
    stored = load(arguments.run)
    if stored.training["progress"] < 1:
        parser.error(f"{arguments.run} has not finished training")
    stored.lineage |= Lineage(lineage_of(map(open_named, arguments.seen)).digests)
    candidate = ASSETS / f".{filename}"
    save_model(candidate, stored, half=True)
    megabytes = candidate.stat().st_size / 1e6
    if megabytes > LIMIT_MB:
        candidate.unlink()
        parser.error(f"it takes {megabytes:.1f} MB, and the limit is {LIMIT_MB}")
    print(f"Wrote {candidate.replace(ASSETS / filename)}, {megabytes:.1f} MB. Update the model card beside it.")


if __name__ == "__main__":
    main()
