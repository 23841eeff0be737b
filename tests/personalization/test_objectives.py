import numpy as np
import pytest
import torch
import torch.nn.functional as F

from diffpalm.composer import compose
from diffpalm.config import typed_config
from diffpalm.personalization.alignment import SIDE, TEMPLATE, Face, cut_face
from diffpalm.personalization.family import Example
from diffpalm.personalization.objectives import OBJECTIVES, booth_loss, triplet_loss
from diffpalm.personalization.prompts import Prompts

OWN, PRIOR = Example(None, None, torch.tensor([1.0, 0])), Example(None, None, torch.tensor([0, 1.0]))


class Toy:
    """Its estimate is its own embedding, at cosines 0.6 and 0.8 to OWN and PRIOR."""

    def __init__(self, sees=True):
        self.estimates, self.sees = torch.tensor([[0.3, 0.4], [9, 9]], requires_grad=True), sees

    def diffusion_loss(self, examples, t, noise):
        return torch.tensor(0.5), self.estimates

    def decode(self, clean):
        return clean

    def embed(self, image):
        return image if self.sees else None


@pytest.mark.parametrize(("objective", "term"), [("dreambooth", 0), ("portraitbooth", 0.4), ("id_booth", 1.2)])
@pytest.mark.parametrize(("time", "weight"), [(0, 1), (500, 0.25), (900, 0.01)])
def test_each_objective_has_its_known_value(objective, term, time, weight):
    loss = booth_loss(OBJECTIVES[objective], Toy(), OWN, PRIOR, torch.tensor([time, 123]), None)
    assert loss.total.item() == pytest.approx(1 + weight * term)
    assert loss.has_identity_term == bool(term)


def test_only_the_identitys_own_estimate_feels_the_identity_term():
    family = Toy()
    booth_loss(OBJECTIVES["id_booth"], family, OWN, PRIOR, torch.tensor([0, 0]), None).total.backward()
    assert family.estimates.grad.sign().tolist() == [[-1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("sees", "own", "prior"),
    [(False, OWN, PRIOR), (True, OWN._replace(embedding=None), PRIOR), (True, OWN, PRIOR._replace(embedding=None))],
)
def test_a_step_with_no_face_has_no_identity_term(sees, own, prior):
    assert booth_loss(OBJECTIVES["id_booth"], Toy(sees), own, prior, torch.tensor([0, 0]), None) == (1, False)


def test_the_triplet_loss_is_torchs_with_cosine_distance():
    triplet = torch.randn(3, 200, 3, generator=torch.Generator().manual_seed(0))
    theirs = F.triplet_margin_with_distance_loss(
        *triplet, distance_function=lambda a, b: 1 - F.cosine_similarity(a, b), reduction="none"
    )
    assert (theirs == 0).any()
    torch.testing.assert_close(triplet_loss(*triplet), theirs)


def test_the_prompts_are_the_papers():
    settings = compose("personalize", {"family": "sd21"}, {"family": {"prompts": {"descriptors": {7: "female"}}}})
    prompts, rng = typed_config(Prompts, settings["family"]["prompts"]), np.random.default_rng(0)
    assert (prompts.of_class(), prompts.of_identity("7")) == ("photo of a person", "photo of sks female person")
    drawn = {prompts.of_sample("8", rng) for _ in range(1000)}
    assert len(drawn) == 50
    assert "photo of sks person, close-up portrait, busy night club environment, sad expression" in drawn


def test_alignment_undoes_a_turn_and_a_box_cuts_its_pixels():
    rows, columns = torch.meshgrid(torch.arange(300.0) + 0.5, torch.arange(400.0) + 0.5, indexing="ij")
    coordinates = torch.stack([columns, rows])
    move = np.poly1d([1.5 * np.exp(0.3j), 120 + 30j])
    face = Face((50 + 20j, 274 + 132j), move(TEMPLATE))
    for alignment, expected in (("landmarks", move(70.5 + 10.5j)), ("box", 191 + 30.5j)):
        cut = cut_face(coordinates, face, alignment)[0]
        assert cut.shape == (2, SIDE, SIDE)
        assert complex(*cut[:, 10, 70].tolist()) == pytest.approx(expected, abs=1e-2)
