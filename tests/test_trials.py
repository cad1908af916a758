"""Refinement's parts: rough costs, trials that give up, and the pairing of moves."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import points_of
from scipy import sparse

from ckmeans._kernels.update import pairing
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.moves import try_splits
from ckmeans.algorithms.problem import Rules, Solution
from ckmeans.algorithms.trials import Trials
from ckmeans.metrics import Space, space_for

RULES = Rules(Space(), np.float64, 50, 0.0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rough_gaps_are_those_to_the_means(isa, form, metric):
    rng, space = np.random.default_rng(0), space_for(metric)
    X = rng.normal(size=(500, 11)) + 3
    points = space.embed(points_of(form(X), rng.integers(3, size=500)))
    assigner, centers = space.assigner(points, 6), space.embed_centers(X[[0, 0, 1, 2, 3, 4]])
    assigner.assign(centers)
    gaps = space.gaps(points, assigner.update(centers)[0], assigner.labels)
    assert assigner.rough_gaps() == pytest.approx(points.weigh(gaps).sum(), rel=1e-7)


def test_gaps_that_rounding_would_swamp_are_measured_instead():
    X, groups = reference.blobs(300, 2, 3, spread=1e-8)
    assigner = RULES.assigner(points_of(X), 3)
    centers = X[np.unique(groups, return_index=True)[1]]
    trials = Trials(assigner, RULES, hope=4)
    run = trials.run(centers, to_beat=1e-30)
    assert np.isnan(assigner.rough_gaps())
    assert trials.cost == run.cost == solve(assigner, centers, RULES).cost


def test_a_trial_goes_on_only_while_it_may_win():
    X = np.random.default_rng(1).normal(size=(2000, 2))
    assigner = RULES.assigner(points_of(X), 8)
    whole = solve(assigner, X[:8], RULES)
    trials = Trials(assigner, RULES, hope=4)
    assert trials.run(X[:8], whole.cost / 100) is None
    assert trials.n_iter < 4
    assert trials.cost > whole.cost
    assert_allclose(trials.run(X[:8], whole.cost * 1.5).centers, whole.centers)
    assert trials.n_iter == whole.n_iter > 10


def plain_pairs(clusters, gains, losses, partners, count):
    moves, used, paying = [], set(), []
    for split in np.argsort(-gains)[: np.count_nonzero(gains > 0)]:
        cluster = clusters[split]
        free = [c for c in np.argsort(losses) if not {c, partners[c]} & (used | {cluster})]
        if cluster not in used and free and losses[free[0]] < np.inf:
            paying.append(gains[split] > losses[free[0]])
            if not paying[-1] and (paying[0] or len(moves) >= count):
                break
            moves.append((split, free[0]))
            used |= {cluster, free[0], partners[free[0]]}
    return moves


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("seed", range(8))
def test_splits_pair_with_the_cheapest_merges_that_are_free(isa, scale, seed):
    rng, k = np.random.default_rng(seed), 30
    clusters, gains = rng.permutation(k)[:14], scale * rng.uniform(-0.2, 1, 14)
    losses = np.where(rng.random(k) < 0.2, np.inf, rng.uniform(0.1, 1, k))
    partners = ((np.arange(k) + rng.integers(1, k, k)) % k).astype(np.int32)
    failures = rng.choice([1.0, 2, 4], (2, k))
    moves = pairing.pair_up(clusters, gains, losses, partners, failures, 3)
    gains, losses = gains / failures[0, clusters], losses * failures[1]
    assert moves == plain_pairs(clusters, gains, losses, partners, 3) != []


def test_prices_are_the_changes_in_sse(isa):
    X = np.random.default_rng(2).normal(size=(90, 11)) + np.repeat([0, 1, 9], 30)[:, None]
    parts = X[:20], X[20:60], X[60:]
    centers, weights = np.array([part.mean(axis=0) for part in parts]), np.array([20.0, 40, 30])
    sse = [part.var(axis=0).sum() * len(part) for part in (*parts, X[:60], X[20:])]
    first, second = sse[3] - sse[0] - sse[1], sse[4] - sse[1] - sse[2]
    nearest = Space().nearest(points_of(centers), centers, 2)
    partners, losses = pairing.price_merges(*nearest, weights)
    assert_array_equal(partners, [1, 0, 1])
    assert_allclose(losses, [first, first, second])
    assert_allclose(
        pairing.price_splits(centers[[0, 1, 1, 2]], weights[[0, 1, 1, 2]]), [first, second]
    )

    weights[0], to_fixed = np.inf, np.square(parts[1] - centers[0]).sum() - sse[1]
    assert_allclose(pairing.price_merges(*nearest, weights)[1], [np.inf, to_fixed, second])
    assert_allclose(pairing.price_splits(centers[:2], weights[:2]), [to_fixed])


def test_values_that_differ_by_rounding_keep_their_order(isa):
    assert_array_equal(pairing.ranked(np.array([1.1 + 1e-15, 1.1, -3, 1.0999])), [2, 3, 0, 1])


@pytest.mark.parametrize(("blend", "expected"), [(True, [1, 2]), (False, [0, 0])])
def test_a_merge_keeps_the_heavier_centre(isa, blend, expected):
    centers = np.array([[0.0, 0], [4, 8]])
    assert pairing.merge(centers, np.array([3.0, 1]), 0, 1, blend) == (1, 0)
    assert_array_equal(centers, [expected, [4, 8]])


@pytest.mark.parametrize("seed", range(8))
def test_the_split_of_a_few_far_rows_is_priced_though_others_are_sampled(seed):
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    X[[101, 202, 20_003, 30_004]] = [[900, 50], [900, -50], [900, 50], [900, -50]]
    assigner = Space().assigner(points_of(X), 2)
    state = Solution(solve(assigner, np.array([[0.0, 0], [900, 0]]), RULES), assigner.labels)
    splits = try_splits(
        assigner.points, state, np.array([1, 0]), RULES, np.random.default_rng(seed)
    )
    assert splits.gains[0] == pytest.approx(4 * 50**2)
    assert splits.gains[1] == pytest.approx(40_000 * 2 / np.pi, rel=0.1)
