import numpy as np
import torch

from diffpalm.creases.extraction import crease_energy, crease_maps, strongest
from diffpalm.data.images import read_image


def test_pcem_agrees_with_the_authors(shared):
    references = sorted((shared / "reference" / "pcem").glob("*.png"))
    images = np.stack([read_image(shared / "data" / "tongji" / "session1" / path.name, 128, 1) for path in references])
    expected = np.stack([read_image(path, 256, 1) == 0 for path in references])
    agreement = (strongest(crease_energy(torch.from_numpy(images))).numpy() == expected).mean(axis=(1, 2, 3))
    assert len(agreement) == 8
    assert agreement.min() >= 0.97


def test_the_full_map_keeps_wrinkles_and_the_sparse_one_drops_them():
    image = 0.01 * torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    image[..., 40:42, 10:118] -= 0.5  # a principal line
    image[..., 90:92, 60:72] -= 0.5  # a wrinkle
    full, sparse = crease_maps(image)[0].float()
    assert abs((1 - full / 255).mean() - 0.1) < 0.005
    assert full[40:42, 20:110].max() == 0
    assert full[90:92, 62:70].max() == 0
    assert sparse[40:42, 20:110].mean() < 20
    assert sparse[90:92, 62:70].min() == 255


def test_a_batch_gives_what_its_images_give_alone():
    images = torch.rand(3, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(crease_energy(images)[1:2], crease_energy(images[1:2]))
