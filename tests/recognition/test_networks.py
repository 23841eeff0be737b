import math

import pytest
import torch
import torch.nn.functional as F
from omegaconf import OmegaConf

from diffpalm.composer import CONFIGS
from diffpalm.recognition.config import RecogniserSpec
from diffpalm.recognition.filters import blur_matrix, local_contrast
from diffpalm.recognition.margins import MarginClassifier, arcface, sample_classes
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.recognition.whitening import Whitening


def build(backbone, size=112, colour="rgb", local_contrast=0, parts=1, views=1):
    options = OmegaConf.to_container(OmegaConf.load(CONFIGS / "backbone" / f"{backbone}.yaml"))
    return Recogniser(
        RecogniserSpec(options, size, colour, 0, local_contrast, parts, 64, views, whiten=0, quality_head=False)
    )


@pytest.mark.parametrize(
    ("backbone", "count"),
    [("resnet18", 24_025_600), ("resnet50", 43_590_848), ("mobilefacenet", 2_059_520), ("vit_t", 19_137_792)],
)
def test_parameter_counts_are_insightfaces(backbone, count):
    recogniser = build(backbone)
    assert sum(weight.numel() for weight in recogniser.parameters()) == count
    assert recogniser.eval().embed(torch.rand(1, 3, 112, 112)).shape == (1, 512)


@pytest.mark.parametrize("backbone", ["compact", "resnet18", "mobilefacenet", "vit_t"])
def test_every_backbone_embeds_parts_and_trains_all_its_weights(backbone):
    recogniser = build(backbone, 64, "grey", local_contrast=2, parts=3)
    parts, _ = recogniser(torch.rand(3, 1, 64, 64))
    assert parts.shape == (3, 9, 64)
    parts[0].sum().backward()
    assert all(weight.grad is not None for weight in recogniser.parameters() if weight.requires_grad)


@torch.no_grad()
def test_the_mirror_is_joined_so_two_hands_stay_apart():
    recogniser, image = build("compact", 64, "grey", 2, 3, views=2).eval(), torch.rand(1, 1, 64, 64)
    own, mirrored = recogniser.embed(image)[0], recogniser.embed(image.flip(-1))[0]
    torch.testing.assert_close(own, mirrored.roll(len(own) // 2))
    assert own.norm() == pytest.approx(1)
    assert not torch.allclose(own, mirrored, atol=1e-3)


@torch.no_grad()
def test_each_view_is_the_embedding_of_the_image_in_that_orientation():
    recogniser, image = build("compact", 64, "grey", 2, 3, views=4).eval(), torch.rand(1, 1, 64, 64)
    apart = [recogniser(view)[0].flatten() for view in (image, image.flip(-1), image.mT, image.flip(-1).mT)]
    torch.testing.assert_close(recogniser.embed(image)[0], torch.cat(apart) / 6, atol=1e-5, rtol=0)


def test_local_contrast_ignores_exposure():
    image, matrix = torch.rand(1, 1, 32, 32), blur_matrix(32, 3.0)
    torch.testing.assert_close(
        local_contrast(0.4 * image - 0.3, matrix), local_contrast(image, matrix), atol=1e-3, rtol=0
    )
    assert local_contrast(torch.ones(1, 1, 32, 32), matrix).abs().max() < 1e-2


def test_arcface_adds_an_angle_and_never_rewards_a_worse_one():
    angles = torch.linspace(0.01, math.pi, 300)
    logits = arcface(angles.cos(), 0.5)
    before = angles < math.pi - 0.5
    torch.testing.assert_close(logits[before], (angles[before] + 0.5).cos(), atol=1e-5, rtol=0)
    torch.testing.assert_close(logits[~before], angles[~before].cos() - 0.5 * math.sin(0.5))
    assert (logits.diff() <= 0).all()


@pytest.mark.parametrize(("loss", "own"), [("cosface", 0.6 - 0.3), ("arcface", math.cos(math.acos(0.6) + 0.3))])
def test_the_loss_has_its_known_value(loss, own):
    classifier = MarginClassifier(classes=2, parts=1, width=2, loss=loss, scale=10)
    classifier.centres.data = 5 * torch.eye(2)[:, None]
    value, accuracy, certainty = classifier(torch.tensor([[[0.6, 0.8]]]), torch.tensor([0]), 0.3)
    assert value.item() == pytest.approx(math.log(1 + math.exp(10 * (0.8 - own))))
    assert accuracy == 0
    assert certainty.item() == pytest.approx(0.6 / (0.8 + 1))


def test_a_sampled_classifier_is_the_full_one_over_the_sampled_classes():
    torch.manual_seed(0)
    labels, embeddings = torch.tensor([3, 40, 40, 97]), F.normalize(torch.randn(4, 2, 8), dim=-1)
    among = sample_classes(labels, 100, 10, torch.Generator().manual_seed(0))
    assert len(set(among.tolist()) | {3, 40, 97}) == len(among) == 10
    assert sample_classes(labels, 100, 3, torch.Generator()).tolist() == [3, 40, 97]

    large, small = (MarginClassifier(classes, 2, 8, "arcface", 32) for classes in (100, 10))
    small.centres.data = large.centres.data[among]
    loss, *_ = large(embeddings, labels, 0.5, among)
    torch.testing.assert_close(loss, small(embeddings, torch.tensor([among.tolist().index(n) for n in labels]), 0.5)[0])
    loss.backward()
    assert large.centres.grad.flatten(1).any(1).nonzero()[:, 0].tolist() == among.tolist()


def test_whitening_levels_the_strong_directions_and_leaves_the_rest():
    torch.manual_seed(0)
    deviations = torch.tensor([3.0, 2.0, *[1.0] * 98])
    embeddings, whitening = 5 + deviations * torch.randn(40_000, 100), Whitening(100, rank=2)
    assert torch.equal(whitening(embeddings), embeddings)
    whitening.fit(embeddings, identities=100)
    ridge = 0.5 * deviations.square().mean()
    expected = deviations * ((1 + ridge) / (deviations**2 + ridge)).sqrt()
    torch.testing.assert_close(whitening(embeddings).std(0), expected, rtol=0.05, atol=0)
    assert whitening(embeddings).mean(0).abs().max() < 1e-3


def test_whitening_is_the_same_with_fewer_embeddings_than_dimensions():
    embeddings = torch.randn(20, 30, generator=torch.Generator().manual_seed(0)) * torch.linspace(3, 1, 30)
    few, many = Whitening(30, 8), Whitening(30, 8)
    few.fit(embeddings, identities=20)
    many.fit(embeddings.repeat(2, 1), identities=20)
    torch.testing.assert_close(few(embeddings), many(embeddings), atol=1e-3, rtol=0)
    assert few(embeddings).norm() < 0.9 * (embeddings - embeddings.mean(0)).norm()
