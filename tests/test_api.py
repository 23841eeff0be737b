import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.datasets import ImageFolder
from torchvision.transforms.v2.functional import pil_to_tensor

import diffpalm


def test_importing_is_cheap_and_the_api_never_loads_hydra():
    script = "import sys, diffpalm; assert 'torch' not in sys.modules; "
    script += "diffpalm.load_generator(); assert 'hydra' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_api_gives_the_images_that_generate_writes(run, generator, tmp_path):
    settings = {"K": 200, "prior": "joint", "seed": 3, "precision": "float32"}
    run(
        "generate",
        f"generator={generator}",
        "ids=3",
        "samples=2",
        "save_creases=true",
        "out=s",
        *(f"{k}={v}" for k, v in settings.items()),
    )
    written = torch.stack([pil_to_tensor(image)[:1] for image, _ in ImageFolder(tmp_path / "s" / "images")])
    palms = diffpalm.load_generator(generator, **settings)
    torch.testing.assert_close(palms.generate(3, 2).flatten(0, 1), written, atol=1, rtol=0)
    assert np.array_equal(palms.creases([2])[0, 0], Image.open(tmp_path / "s" / "creases" / "0000002.png"))

    dataset = pickle.loads(pickle.dumps(diffpalm.SyntheticPalms(palms, 3, 2, transform=to_byte_range)))
    images, labels = next(iter(torch.utils.data.DataLoader(dataset, batch_size=6)))
    torch.testing.assert_close(images, written.float(), atol=1.01, rtol=0)
    assert labels.tolist() == [label for _, label in dataset] == [0, 0, 1, 1, 2, 2]


def to_byte_range(image):
    return 255 * image


def test_the_callers_random_stream_is_left_alone(generator, recogniser):
    before = torch.get_rng_state()
    diffpalm.load_recogniser(recogniser).embed(diffpalm.load_generator(generator).generate(1, 2)[0])
    assert torch.equal(torch.get_rng_state(), before)


def test_every_kind_of_image_embeds_alike(recogniser, strangers):
    path = strangers / "palm1" / "0.png"
    tensor = pil_to_tensor(Image.open(path))
    embed, grey = diffpalm.load_recogniser(recogniser).embed, tensor[0].numpy()
    forms = [path, str(path), Image.open(path), tensor, tensor.expand(3, -1, -1) / 255]
    forms += [grey, grey / 255, np.dstack([grey] * 3), np.asarray(Image.open(path).convert("RGBA"))]
    embeddings = torch.cat([embed(forms), torch.stack(list(map(embed, forms))), embed(np.stack([grey] * 2))])
    torch.testing.assert_close(embeddings @ embeddings[0], torch.ones(2 * len(forms) + 2))


def test_every_public_name_is_listed_and_documented():
    page = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")
    assert {"Gallery", "evaluate_model", "crop_palm"} < set(diffpalm.__all__) <= set(dir(diffpalm))
    assert all(getattr(diffpalm, name).__name__ in page for name in diffpalm.__all__)


def test_a_comparison_is_true_only_for_one_palm():
    recogniser, ((first, second), (other, _)) = diffpalm.load_recogniser(), diffpalm.load_generator().generate(2, 2)
    assert recogniser.compare(first, second)
    assert not recogniser.compare(first, other)
    with pytest.raises(diffpalm.InputError, match="do not point up"):
        recogniser.compare(first.rot90(1, (1, 2)), second)
    assert not recogniser.compare(first.rot90(1, (1, 2)), second, check_rois=False)
    blank = recogniser.compare(0 * first, 0 * first)
    assert (bool(blank), blank.score, blank.rejection) == (False, None, "it does not look like a palm")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: diffpalm.load_generator(K=2000), "K must be between"),
        (lambda: diffpalm.load_generator(gama=2), "gama"),
        (lambda: diffpalm.load_generator(prior="spline"), "prior must be one of"),
        (lambda: diffpalm.load_generator(max_similarity=0.5), "generate command only"),
        (lambda: diffpalm.load_generator().generate([0], 1), "an identity must be"),
        (lambda: diffpalm.load_recogniser().embed(-torch.ones(1, 1, 8, 8)), "floats from 0 to 1"),
        (lambda: diffpalm.load_recogniser().embed(np.zeros((3, 8, 8))), "three grey images or one in colour"),
    ],
)
def test_bad_arguments_raise_input_error(call, message):
    with pytest.raises(diffpalm.InputError, match=message):
        call()
