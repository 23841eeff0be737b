"""Draw the README's picture: the first identities that generate makes by default, a column each."""

import sys

from PIL import Image

import diffpalm
from diffpalm.data.sheets import contact_sheet

IDENTITIES, SAMPLES = 10, 3


def main(target: str) -> None:
    generator = diffpalm.load_generator()
    rows = [generator.creases(IDENTITIES), *generator.generate(IDENTITIES, SAMPLES).unbind(1)]
    sheet = contact_sheet([list(row.numpy()) for row in rows])
    Image.fromarray(sheet.transpose(1, 2, 0)).save(target, quality=92, subsampling=0)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "docs/palms.jpg")
