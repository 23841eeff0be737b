import json

import pytest
from PIL import Image

import diffpalm


@pytest.fixture
def verify(run, capsys):
    def attempt(*arguments):
        capsys.readouterr()
        try:
            run("verify", *arguments)
        except SystemExit as stop:
            return stop.code, json.loads(capsys.readouterr().out)
        return 0, json.loads(capsys.readouterr().out)

    return attempt


@pytest.fixture(scope="session")
def rois(tmp_path_factory):
    """Two samples of each of four generated palms, under an awkward path. It takes their green, since red can clip."""
    folder = tmp_path_factory.mktemp("rois") / "a=b, [c] ${d}"
    for identity, samples in enumerate(diffpalm.load_generator().generate(4, 2)):
        (folder / f"palm{identity}").mkdir(parents=True)
        for sample, image in enumerate(samples):
            Image.fromarray(image[1].numpy()).save(folder / f"palm{identity}" / f"{sample}.png")
    return folder
