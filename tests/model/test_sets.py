import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from slotpaint.errors import InputError
from slotpaint.model.completion.set_encoder import FSPool, SetEncoder
from slotpaint.model.completion.tspn import Tspn, first
from slotpaint.training.experiments.set_losses import chamfer, hungarian

SEEDS = st.integers(0, 10_000)
SIZES = st.lists(st.integers(0, 5), min_size=3, max_size=3)


def random_sets(sizes, scale=1.0):
    present = first(torch.tensor(sizes))
    return scale * torch.randn(*present.shape, 3), present


def scrambled(elements, present):
    """The same sets in another order, among more padding that is full of NaN."""
    padded = torch.cat([elements, torch.zeros(len(elements), 3, elements.shape[2])], 1)
    present = torch.cat([present, torch.zeros(len(present), 3, dtype=torch.bool)], 1)
    order = torch.randperm(present.shape[1])
    return padded.masked_fill(~present[..., None], torch.nan)[:, order], present[:, order], order


def distance(a, b):
    gaps = (a - b).abs().tolist()
    return sum(gap**2 / 2 if gap < 1 else gap - 0.5 for gap in gaps) / len(gaps)


def plain_chamfer(a, b):
    return sum(np.mean([min(distance(x, y) for y in those) for x in these]) for these, those in ((a, b), (b, a)))


def plain_hungarian(a, b):
    fewer, more = sorted((a, b), key=len)
    costs = np.array([[distance(x, y) for y in more] for x in fewer])
    return min(costs[range(len(fewer)), some].mean() for some in itertools.permutations(range(len(more)), len(fewer)))


@given(SEEDS, SIZES, st.booleans())
def test_tspn_is_equivariant_and_ignores_padding(seed, sizes, shared):
    torch.manual_seed(seed)
    model, condition = Tspn(3, 4, 5, width=16, depth=2, shared=shared), torch.randn(3, 4)
    points, present = random_sets(sizes)
    moved, moved_present, order = scrambled(points, present)
    expected = torch.cat([model.transform(points, condition, present), torch.zeros(3, 3, 3)], 1)[:, order]
    torch.testing.assert_close(model.transform(moved, condition, moved_present), expected)


def test_an_element_depends_on_the_others_and_on_the_condition():
    torch.manual_seed(0)
    model, condition = Tspn(3, 4, 5, width=16), torch.randn(1, 4)
    points, present = random_sets([3])
    before = model.transform(points, condition, present)[0, 0]
    assert not torch.allclose(model.transform(points[:, :2], condition, present[:, :2])[0, 0], before, atol=1e-3)
    assert not torch.allclose(model.transform(points, -condition, present)[0, 0], before, atol=1e-3)


def test_a_seed_repeats_and_any_size_can_be_asked_for():
    torch.manual_seed(0)
    model, condition, sizes = Tspn(3, 4, 5, width=16, point_size=7), torch.randn(3, 4), torch.tensor([0, 2, 40])
    (one, present), (same, _), (other, _) = (
        model(condition, sizes, torch.Generator().manual_seed(seed)) for seed in (1, 1, 2)
    )
    assert one.shape == (3, 40, 3) and torch.equal(present.sum(-1), sizes)
    assert torch.equal(one, same) and not torch.allclose(one, other)


def test_the_initial_distribution_learns_and_the_size_loss_spares_the_encoder():
    torch.manual_seed(0)
    model, sizes = Tspn(3, 4, 5, width=16), torch.tensor([0, 2, 5])
    condition = torch.randn(3, 4, requires_grad=True)
    model.size.loss(condition, sizes).backward()
    assert condition.grad is None
    chamfer(*model(condition, sizes), *random_sets([0, 2, 5])).sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())


def test_sharing_layers_and_a_width_that_the_heads_do_not_divide():
    assert [len(Tspn(2, 4, 5, width=8, depth=3, shared=shared).blocks) for shared in (True, False)] == [1, 3]
    with pytest.raises(InputError, match="width"):
        Tspn(2, 4, 5, width=10, heads=4)


@given(SEEDS, SIZES)
def test_the_encoder_ignores_order_and_padding(seed, sizes):
    torch.manual_seed(seed)
    encoder, sets = SetEncoder(3, 5, 16, 8), random_sets(sizes)
    torch.testing.assert_close(encoder(*scrambled(*sets)[:2]), encoder(*sets))


@given(SEEDS, SIZES)
def test_fspool_follows_its_definition(seed, sizes):
    torch.manual_seed(seed)
    pool, (features, present) = FSPool(3).requires_grad_(False), random_sets(sizes)
    pooled = pool(features, present)
    for (row, size), channel in itertools.product(enumerate(sizes), range(3)):
        weights = np.interp(np.linspace(0, 1, size), np.linspace(0, 1, 21), pool.knots[channel].numpy())
        ranked = sorted(features[row, :size, channel].tolist(), reverse=True)
        assert pooled[row, channel].item() == pytest.approx(np.dot(weights, ranked), abs=1e-4)


@pytest.mark.parametrize(("loss", "plain"), [(chamfer, plain_chamfer), (hungarian, plain_hungarian)])
@given(SEEDS, SIZES, SIZES, st.sampled_from([0.2, 1.0, 5.0]))
def test_a_loss_follows_its_definition_whatever_the_order_and_padding(loss, plain, seed, sizes, true_sizes, scale):
    torch.manual_seed(seed)
    a, b = random_sets(sizes, scale), random_sets(true_sizes, scale)
    pairs = enumerate(zip(sizes, true_sizes, strict=True))
    expected = [plain(a[0][row, :n], b[0][row, :m]) if n and m else 0 for row, (n, m) in pairs]
    assert loss(*a, *b).tolist() == pytest.approx(expected, abs=1e-4)

    moved, present, _ = scrambled(*a)
    found = loss(moved.requires_grad_(), present, *scrambled(*b)[:2])
    assert found.tolist() == pytest.approx(expected, abs=1e-4)
    found.sum().backward()
    assert moved.grad.isfinite().all() and not moved.grad[~present].any()


def test_chamfer_takes_hubers_nearest_where_euclids_differs():
    origin, others = torch.zeros(1, 1, 2), torch.tensor([[[3.0, 3.0], [5.0, 0.0]]])
    found = chamfer(origin, first(torch.tensor([1])), others, first(torch.tensor([2])))
    assert found.item() == pytest.approx(2.25 + (2.5 + 2.25) / 2)


@pytest.mark.parametrize("loss", [chamfer, hungarian])
def test_a_diverged_prediction_gives_nan_and_no_error(loss):
    true, present = random_sets([2])
    assert loss(torch.full_like(true, torch.nan), present, true, present).isnan().all()
