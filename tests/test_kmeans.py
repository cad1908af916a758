"""The loop, refinement and the fitted attributes."""

import csv

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from ckmeans import ConvergenceWarning, KMeans, kmeans_plusplus
from ckmeans.assigners import ALGORITHMS

quiet = pytest.mark.filterwarnings("ignore::ckmeans.ConvergenceWarning")


@quiet
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("d", "offset", "dtype"), [(2, 1e9, "f8"), (12, 0, "f4"), (270, 100, "f4")]
)
def test_labels_equal_the_textbook_loops(isa, algorithm, d, offset, dtype):
    X = (reference.blobs(2500, d, 9, spread=0.4)[0] + offset).astype(dtype)
    weights = np.random.default_rng(0).random(2500)
    model = KMeans(25, init=X[:25], max_iter=6, tol=0, algorithm=algorithm).fit(X, None, weights)
    expected = reference.textbook(X, X[:25], 6, weights).astype(dtype)
    assert model.cluster_centers_.dtype == dtype
    assert_allclose(model.cluster_centers_, expected, rtol=2 * np.finfo(dtype).eps)
    assert_array_equal(model.labels_, reference.nearest(X, expected))


@quiet
@pytest.mark.parametrize("weighted", [False, True])
def test_merging_repeated_rows_changes_nothing(weighted):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 14, (50_000, 3), np.uint8)
    weights = rng.random(50_000) * (X[:, 0] > 0) if weighted else np.ones(50_000)
    start = rng.uniform(1, 13, (10, 3))
    model = KMeans(10, init=start, max_iter=5, tol=0).fit(X, sample_weight=weights)
    assert_allclose(model.cluster_centers_, reference.textbook(X, start, 5, weights), rtol=1e-12)
    squared = reference.squared_distances(X, model.cluster_centers_)
    assert_array_equal(model.assign(X), [squared.argmin(axis=1), squared.min(axis=1)])
    assert_array_equal(model.labels_, squared.argmin(axis=1))
    assert_array_equal(model.cluster_sizes_, np.bincount(model.labels_))
    assert_allclose(model.cluster_weights_, np.bincount(model.labels_, weights))
    assert_allclose(model.cluster_sse_, np.bincount(model.labels_, weights * squared.min(axis=1)))


def test_stopping_at_max_iter_warns_at_the_callers_line():
    X = np.random.default_rng(2).random((500, 2))
    with pytest.warns(ConvergenceWarning, match="max_iter=1") as caught:
        model = KMeans(9, max_iter=1, random_state=0).fit(X)
    assert (model.converged_, model.n_iter_, caught[0].filename) == (False, 1, __file__)


def test_many_copies_of_few_rows_converge_quickly():
    X = np.repeat([[0.1] * 9, [0.7] * 9], 5000, axis=0)
    with pytest.warns(ConvergenceWarning, match="only 2 of 400"):
        model = KMeans(400, tol=0, random_state=0).fit(X)
    assert model.converged_
    assert model.n_iter_ < 10


def test_many_empty_clusters_are_all_refilled():
    X = np.random.default_rng(3).lognormal(sigma=2, size=(2000, 4))
    assert KMeans(100, init="box", n_init=1, refine=False).fit(X).cluster_sizes_.all()


def test_more_starts_keep_the_best():
    X, rng = np.random.default_rng(4).random((400, 2)), np.random.default_rng(5)
    singles = [KMeans(15, refine=False, random_state=rng).fit(X).inertia_ for _ in range(6)]
    several = KMeans(15, refine=False, n_init=6, random_state=np.random.default_rng(5)).fit(X)
    assert several.inertia_ == min(singles) < max(singles)


@pytest.mark.parametrize(
    ("n", "d", "k"), [(60, 2, 3), (900, 5, 20), (20_000, 2, 8), (9000, 2, 150)]
)
def test_refinement_never_raises_the_sse_and_ends_converged(n, d, k):
    X = np.random.default_rng(n).standard_t(3, (n, d))
    for seed in range(3):
        plain, refined = (
            KMeans(k, refine=r, tol=0, random_state=seed).fit(X) for r in (False, True)
        )
        assert refined.inertia_ <= plain.inertia_
        assert_array_equal(refined.labels_, reference.nearest(X, refined.cluster_centers_))
        centers = refined.cluster_centers_
        assert_allclose(centers, reference.means(X, refined.labels_, centers), atol=1e-10)


@pytest.mark.parametrize(("n", "k"), [(2000, 40), (80_000, 12), (6000, 200)])
def test_refinement_finds_every_group_from_a_bad_start(n, k):
    X, groups = reference.blobs(n, 4, k, spread=0.004)
    start = X[X[:, 0].argsort()[:: n // (3 * k)][:k]]
    truth = KMeans(k, init=reference.means(X, groups, start)).fit(X).inertia_
    assert KMeans(k, init=start).fit(X).inertia_ > 2 * truth
    assert KMeans(k, init=start, refine=True, random_state=0).fit(X).inertia_ == pytest.approx(
        truth
    )


def test_a_default_fit_is_the_same_for_every_algorithm(isa):
    X = reference.blobs(4000, 20, 30, spread=0.2)[0]
    first, *others = (KMeans(40, algorithm=a, random_state=1).fit(X) for a in ALGORITHMS)
    for other in others:
        assert_array_equal(other.labels_, first.labels_)


def test_progress_goes_to_standard_error(capsys):
    KMeans(3, verbose=1).fit(reference.blobs(100, 2, 3)[0])
    shown = capsys.readouterr()
    assert (shown.out, "seeding" in shown.err) == ("", True)


def test_every_true_cluster_of_the_sipu_sets_is_found(data_dir):
    missed = 0
    for name in reference.SIPU:
        X, groups = reference.sipu(data_dir, name)
        truth = reference.means(X, groups, X[: groups.max() + 1])
        for seed in range(10):
            centers = KMeans(len(truth), random_state=seed).fit(X).cluster_centers_
            missed += len(set(reference.nearest(centers, truth))) < len(truth)
    assert missed <= 2


def test_thorough_refinement_reaches_published_records(data_dir):
    with open(data_dir / "mssc" / "best_known.csv") as lines:
        records = [row for row in csv.DictReader(lines) if row["k"] in ("6", "10", "30")]
    assert len(records) > 8
    for record in records:
        X = np.loadtxt(data_dir / "mssc" / f"{record['dataset']}.txt")
        model = KMeans(int(record["k"]), refine="thorough", random_state=0).fit(X)
        assert model.inertia_ == pytest.approx(float(record["best_sse"]), rel=1e-5)


def test_no_seed_draws_from_the_global_state():
    X, found = np.random.default_rng(0).normal(size=(200, 3)), []
    for seed in (1, None, 1):
        if seed:
            np.random.seed(seed)  # noqa: NPY002
        found.append(kmeans_plusplus(X, 9)[1].tolist())
    assert found[0] == found[2] != found[1]
