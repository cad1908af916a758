"""choose_k."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from ckmeans import ChoiceWarning, choose_k, silhouette_score
from ckmeans.algorithms.choose_k import CRITERIA

X = reference.blobs(900, 4, 6, spread=0.02)[0]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("candidates", [range(1, 13), [2, 6, 20, 900, 5000]])
def test_each_criterion_names_clear_groups(criterion, candidates):
    choice = choose_k(X, candidates, criterion=criterion, random_state=0)
    assert (choice.best_k, choice.model.n_clusters, choice.notes) == (6, 6, [])
    assert choice.scores["k"].tolist() == [k for k in candidates if k < 900]
    assert_array_equal(choice.model.predict(X), choice.model.labels_)


def test_scores_match_their_definitions():
    metrics, stats = pytest.importorskip("sklearn.metrics"), pytest.importorskip("scipy.stats")
    choice = choose_k(X, [6], random_state=0)
    model, (n, d) = choice.model, X.shape
    spread = np.sqrt(model.inertia_ / (n - 6) / d)
    likelihood = stats.norm.logpdf(X, model.cluster_centers_[model.labels_], spread).sum()
    likelihood += np.log(model.cluster_sizes_ / n)[model.labels_].sum()
    expected = {
        "k": 6,
        "sse": model.inertia_,
        "calinski_harabasz": metrics.calinski_harabasz_score(X, model.labels_),
        "silhouette": metrics.silhouette_score(X, model.labels_),
        "bic": likelihood - 6 * (d + 1) / 2 * np.log(n),
    }
    expected["combined"] = expected["calinski_harabasz"] * expected["silhouette"] ** 5
    assert {name: column[0] for name, column in choice.scores.items()} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("candidates", "end"), [(range(2, 5), "largest"), (range(7, 12), "smallest")]
)
def test_a_best_k_at_an_end_is_reported(candidates, end):
    with pytest.warns(ChoiceWarning, match=f"end of the range: the {end}"):
        choose_k(X, candidates, random_state=0)


@pytest.mark.parametrize("d", [1, 2, 10])
@pytest.mark.parametrize("cloud", ["normal", "uniform"])
def test_one_cloud_is_reported(cloud, d):
    rows = getattr(np.random.default_rng(d), cloud)(size=(1000, d))
    with pytest.warns(ChoiceWarning) as caught:
        choice = choose_k(rows, range(2, 12), random_state=0)
    assert "no clear groups" in choice.notes[0]
    assert [str(warning.message) for warning in caught] == choice.notes


@pytest.mark.parametrize("gap", [7, 12])
def test_groups_along_one_of_many_columns_are_not_called_a_cloud(gap):
    rows = np.random.default_rng(0).normal(size=(600, 50))
    rows[:, 0] += gap * (np.arange(600) % 3)
    assert choose_k(rows, range(2, 8), random_state=0).notes == []


@pytest.mark.parametrize("name", [name for name in reference.SIPU if "birch" not in name])
def test_the_true_k_of_the_sipu_sets(data_dir, name):
    rows, groups = reference.sipu(data_dir, name)
    choice = choose_k(rows, range(2, 61), random_state=0)
    assert (choice.best_k, choice.notes) == (groups.max() + 1, [])


def test_repeated_rows():
    with pytest.warns(UserWarning):
        equal = choose_k(np.full((30, 2), 0.1))
    assert (equal.best_k, "no clear groups" in equal.notes[0]) == (2, True)
    grid = choose_k(np.random.default_rng(0).integers(0, 3, (40_000, 2)), random_state=0)
    assert (grid.best_k, grid.notes) == (9, [])


def test_wide_sparse_rows():
    wide = pytest.importorskip("scipy.sparse").csr_array(X)
    wide.resize((900, 100_000))
    choice = choose_k(wide, [3, 6, 9], random_state=0)
    assert (choice.best_k, choice.notes) == (6, [])


@pytest.mark.parametrize("seed", range(3))
def test_evenly_filled_groups_are_not_cut_up(seed):
    rng = np.random.default_rng(seed)
    corners = np.repeat(
        [[0, 0], [0, 60], [70, 0], [70, 60], [35, 30]], [20, 20, 20, 20, 70], axis=0
    )
    assert choose_k(corners + rng.uniform(-12, 12, corners.shape), random_state=0).best_k == 5


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_silhouette_of_many_rows_is_close_to_the_exact_one(metric):
    rows = reference.blobs(12_000, 3, 4, spread=0.1)[0]
    choice = choose_k(rows, [4], metric=metric, random_state=0)
    exact = silhouette_score(rows, choice.model.labels_, metric=metric)
    assert 0 < abs(choice.scores["silhouette"][0] - exact) < 0.01


def test_weights_count_in_the_silhouette_as_repeats_do():
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    choice = choose_k(X, [6], sample_weight=counts, random_state=0)
    exact = silhouette_score(X.repeat(counts, axis=0), choice.model.labels_.repeat(counts))
    assert choice.scores["silhouette"][0] == pytest.approx(exact, abs=0.002)


def test_the_silhouette_does_not_rise_with_k_on_noise():
    with pytest.warns(ChoiceWarning):
        choice = choose_k(np.random.default_rng(0).normal(size=(300, 8)), [2, 20], random_state=0)
    assert choice.scores["silhouette"].max() < 0.15
