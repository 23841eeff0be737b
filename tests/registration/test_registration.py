import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import diffpalm
from diffpalm.evaluation.registered import all_scores, ready_matcher
from diffpalm.pixels import to_neg1_pos1
from diffpalm.registration import bocv
from diffpalm.registration.descriptor import FINE, Descriptor, DescriptorSpec, skin_detail
from diffpalm.registration.distinctness import credit_for_scatter, distinctness
from diffpalm.registration.line_codes import LINE_CODES, code_scores
from diffpalm.registration.matcher import LEVELS, _Maps
from diffpalm.registration.overlays import motion
from diffpalm.registration.refinement import Refinement
from diffpalm.registration.steering import cell_centres, sample, steer
from diffpalm.training.descriptor_task import DescriptorTask


@pytest.fixture(scope="module")
def matcher():
    return ready_matcher(torch.device("cpu"))


@pytest.fixture(scope="module")
def pixels():
    """Three samples of each of four palms, in grey."""
    return diffpalm.load_generator(seed=5).generate(4, 3).flatten(0, 1).float().mean(1, keepdim=True).round().byte()


def moved(images, step, origin):
    """Place z of each image lands at step·z + origin."""
    return sample(images, ((cell_centres(128) - origin) / step).expand(len(images), -1, -1).contiguous(), "reflection")


def smooth_maps(count, channels, side, seed=0):
    noise = torch.randn(count, channels, side // 2, side // 2, generator=torch.Generator().manual_seed(seed))
    return F.interpolate(noise, side, mode="bicubic")


def test_steering_multiplies_each_pair_of_channels_by_its_harmonic():
    maps, orders, angles = smooth_maps(2, 6, 4), torch.tensor([0.0, 1, 3]), torch.tensor([0.3, -2.0])
    turned = steer(maps, orders, angles)
    expected = torch.complex(maps[:, 0::2], maps[:, 1::2]) * torch.exp(1j * angles[:, None] * orders)[..., None, None]
    torch.testing.assert_close(torch.complex(turned[:, 0::2], turned[:, 1::2]), expected)


@pytest.mark.parametrize("degrees", [30, -30, 90])
def test_steered_bocv_is_that_of_the_turned_image(degrees):
    # Smooth enough for a cell's four pixels, or sampling between cells would be the larger error.
    image, step = F.interpolate(smooth_maps(1, 1, 48), 128, mode="bicubic"), complex(np.exp(1j * math.radians(degrees)))
    found = sample(bocv.steerable_bocv(moved(image, step, 0)), step * cell_centres(FINE)[None])[..., 8:24, 8:24]

    def agreement(turn):
        steered = steer(bocv.steerable_bocv(image), torch.tensor(bocv.ORDERS), torch.tensor([math.radians(turn)]))
        return F.cosine_similarity(steered[..., 8:24, 8:24].flatten(), found.flatten(), 0)

    assert agreement(degrees) > 0.85 > agreement(degrees - 60) + 0.3


def test_bocv_finds_a_shift_of_whole_cells_and_no_more():
    codes = torch.randn(1, 6, FINE, FINE, generator=torch.Generator().manual_seed(0)) > 0
    scores = code_scores(codes, torch.cat([codes.roll((4, -3), (2, 3)), codes.roll(5, 3)]), LINE_CODES["bocv"].reach)
    assert scores[0, 0] == 1 and scores[0, 1] < 0.1


def test_what_is_not_skin_leaves_no_trace_in_the_detail():
    image, skin = smooth_maps(1, 1, 128), (cell_centres(128).abs() < 0.8).float()[None, None]
    torch.testing.assert_close(skin_detail(image * skin - (1 - skin), skin), skin_detail(image, skin))
    assert skin_detail(0.5 * skin, skin).abs().max() < 0.05


@pytest.mark.parametrize("degrees", [0, 30, 45, 100])
def test_parallel_lines_are_not_distinct_and_crossing_ones_are(degrees):
    waves = 48 * cell_centres(2 * FINE)[None, None] * complex(np.exp(1j * math.radians(degrees)))
    inner = np.s_[..., 4:-4, 4:-4]
    assert distinctness(waves.real.sin())[inner].max() < 0.02
    assert distinctness((waves.real.sin() + waves.imag.sin()) / 2)[inner].min() > 0.85


@pytest.mark.parametrize("field", [lambda z: 0.3 + 0 * z, lambda z: 0.4j * z, lambda z: 0.4 * z])
def test_motion_tells_a_third_of_a_pixel_from_a_pattern_that_stays(field):
    shared, (one, other) = smooth_maps(40, 1, 64), 0.5 * torch.randn(2, 40, 1, 64, 64, generator=torch.manual_seed(1))
    cells, weights = cell_centres(64), torch.ones(1)
    slipped = sample(shared, (cells + field(cells) * 2 / 64).expand(40, -1, -1).contiguous(), "reflection")
    staying, moving = (motion(shared + one, each + other, weights) for each in (shared, slipped))
    assert staying.max() < 3 < moving.min()
    assert not motion(shared, shared, weights).any()
    assert motion(one, other, weights).square().mean() == pytest.approx(1, abs=0.25)


def test_a_score_is_the_mean_agreement_of_the_distinct_cells():
    ones = torch.ones(1, 1, FINE, FINE)
    left = ones * (torch.arange(FINE) < FINE // 2)

    def score(agreement, distinct, skin=ones):
        maps = _Maps((agreement * skin).sqrt(), torch.zeros(1, 1, 2 * FINE, 2 * FINE), skin, distinct)
        return float(maps.score(maps))

    assert score(0.3 * ones, ones) == pytest.approx(0.3) == score(0.3 * ones, 0.5 + left / 2)
    assert (score(left, ones), score(left, left), score(left, 1 - left)) == pytest.approx((0.5, 1, 0))
    assert score(0.3 * ones, ones, left) == pytest.approx(0.3 * 0.5**0.15)


def test_only_scattered_skin_gets_credit():
    cells = cell_centres(FINE)
    whole, disc, corner, none = cells.abs() < 2, cells.abs() < 0.8, (cells.real > 0) & (cells.imag > 0), cells.abs() < 0
    skins = torch.stack([whole, disc, corner, none, ~disc])[:, None].float()
    assert credit_for_scatter(skins).tolist() == pytest.approx([1, 1, 1, 1, 1.18])


def test_refinement_recovers_a_known_warp():
    gallery, cells = 0.15 * smooth_maps(2, 8, FINE), cell_centres(FINE)
    slip = torch.stack([0.06 + 0.05j * cells.real, 0.07j * (2 * cells.real).sin()])
    places = Refinement()(sample(gallery, cells + slip), gallery, torch.ones(2) + 0j, torch.zeros(2) + 0j)
    assert (places - cells - slip)[:, 4:-4, 4:-4].abs().mean() < 0.2 * slip.abs().mean()


@pytest.mark.parametrize(
    ("degrees", "scale", "origin"), [(0, 1, 0.5 - 0.25j), (20, 1.15, -0.25j), (-30, 1 / 1.15, 0.125 + 0.125j)]
)
def test_the_search_finds_a_known_pose(matcher, pixels, degrees, scale, origin):
    images, step = to_neg1_pos1(pixels[::3]), complex(scale * np.exp(1j * math.radians(degrees)))
    first, second = matcher.describe(images), matcher.describe(moved(images, step, origin))
    poses = matcher.search(matcher.search.queries(first.coarse, matcher.descriptor.coarse_orders), second.coarse)[1]
    assert (matcher.search.steps[poses] - step).abs().max() < 0.2
    assert (matcher.search.origins[poses] - origin).abs().max() < 0.15
    threshold = diffpalm.load_recogniser().threshold(matcher="registered")
    assert matcher(first, second).min() > threshold > matcher(first, second.take(torch.tensor([1, 2, 3, 0]))).max()


def test_scores_depend_on_neither_order_nor_company(matcher, pixels):
    templates, pairs = matcher.describe(to_neg1_pos1(pixels)), torch.tensor([[0, 1], [0, 4], [7, 8], [11, 2]])
    scores = matcher.scores(templates, templates, pairs)
    torch.testing.assert_close(matcher.scores(templates, templates, pairs.flip(1)), scores, atol=1e-3, rtol=0)
    torch.testing.assert_close(matcher.scores(templates, templates, pairs[1:2]), scores[1:2], atol=1e-3, rtol=0)


def test_int8_and_float_votes_agree(matcher, pixels):
    coarse = matcher.describe(to_neg1_pos1(pixels[:4])).coarse
    queries = matcher.search.queries(coarse[:1], matcher.descriptor.coarse_orders).expand(4, -1, -1)
    torch.testing.assert_close(matcher.agreement(coarse[:1], coarse)[0], matcher.search(queries, coarse)[0] / LEVELS**2)


def test_a_shortlist_reaches_the_pairs_that_a_third_image_links(matcher, pixels):
    templates = matcher.describe(to_neg1_pos1(pixels[[0, 1, 2, 3, 6, 9]]))
    full, short = all_scores(matcher, templates), all_scores(matcher, templates, shortlist=2)
    np.testing.assert_allclose(short[:3, :3], full[:3, :3], atol=1e-3)
    assert not np.allclose(short[3:], full[3:], atol=1e-3)


def test_training_views_correspond_as_the_task_says(pixels):
    task = DescriptorTask(Descriptor(DescriptorSpec([4, 8, 8], [0, 2], [0, 2])), pixels[:, 0].numpy(), np.arange(12), 8)
    batch = task.make_batch(3, slice(0, 8))
    first, second = (skin_detail(*view) for view in zip(batch.images, batch.skin, strict=True))

    def agreement(origin):
        return (first * sample(second, batch.step[:, None, None] * cell_centres(128) + origin[:, None, None])).mean()

    assert agreement(batch.origin) > 3 * abs(agreement(batch.origin + 0.1 + 0.1j))
    torch.testing.assert_close(task.make_batch(3, slice(4, 8)).images, batch.images[:, 4:])
    task(batch, 0).backward()
    assert all(weight.grad.abs().sum() > 0 for weight in task.parameters())
