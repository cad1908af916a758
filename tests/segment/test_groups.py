"""What forms the groups, how many there are, and how they carry over to new rows."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from survey_tools import AGREE, customers, decisions, fit, pd, purity, ratings

from ckmeans import ChoiceWarning, Segmenter, load, silhouette_score


def test_people_who_broke_off_join_the_groups_by_what_they_answered():
    kinds, numbers = ratings(450)
    table = numbers.map(list("vwxyz").__getitem__).astype(object)
    table.iloc[300:, 3:] = None
    model = fit(table, "auto")
    assert model.n_clusters_ == 3
    assert purity(kinds[:300], model.labels_[:300]) > 0.95
    assert purity(kinds[300:], model.labels_[300:]) > 0.8
    assert model.notes_[0].startswith("150 rows with many answers missing")
    assert_array_equal(model.predict(table), model.labels_)


def test_people_who_were_screened_out_of_the_boxes_form_no_group():
    rng, kinds = np.random.default_rng(0), np.arange(400) % 2
    chances = np.where(np.arange(20) % 2 == kinds[:, None], 0.95, 0.55)
    table = pd.DataFrame(np.where(rng.random((400, 20)) < chances, "ticked", None))
    table.iloc[280:] = None
    model = fit(table.assign(sex=rng.choice(["f", "m"], 400)), 2)
    assert purity(kinds[:280], model.labels_[:280]) > 0.9


def test_a_gap_does_not_pull_a_row_to_the_middle_group():
    kinds = np.arange(300) % 3
    table = pd.DataFrame(np.random.default_rng(0).normal(10 * kinds[:, None], size=(300, 5)))
    model = fit(table)
    table.iloc[:, 1:] = np.nan
    with pytest.warns(UserWarning, match="has no values"):
        assert_array_equal(model.predict(table), model.labels_)


def test_a_few_wild_values_form_no_group():
    kinds, table = ratings(300)
    table = table + np.random.default_rng(0).random(table.shape)
    table.iloc[:6] = 5000
    model = fit(table, "auto")
    assert (model.n_clusters_, purity(kinds[6:], model.labels_[6:]) > 0.95) == (3, True)
    assert "6 wild values capped, as far out as 5000" in decisions(model)["q0"][1]


def test_unrelated_columns_form_no_group():
    rng, kinds = np.random.default_rng(0), np.arange(600) % 4
    table = pd.DataFrame(rng.normal(3 * kinds[:, None], size=(600, 3)))
    model = fit(table.assign(sex=rng.choice(["f", "m"], 600), pet=rng.integers(2, size=600)), 4)
    assert purity(kinds, model.labels_) > 0.97
    assert "counts less" in decisions(model)["sex"][1]


@pytest.mark.parametrize("n_values", [2, 300])
def test_an_unrelated_column_does_not_halve_the_groups(n_values):
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    table = pd.DataFrame(rng.normal(kinds[:, None] * [9, 6]))
    model = fit(table.assign(other=np.arange(300) % n_values * 0.1), "auto")
    assert (model.n_clusters_, purity(kinds, model.labels_)) == (3, 1)


def test_missing_codes_act_as_blanks(tmp_path):
    table, rng = ratings(400)[1] + 1, np.random.default_rng(0)
    blank = table.astype(float)
    for name, code in zip(table, (99, -99, -1, 9, 999, -9), strict=False):
        rows = rng.random(400) < 0.12
        table.loc[rows, name], blank.loc[rows, name] = code, np.nan
    model, expected = (fit(rows, "auto", profile=["q0"]) for rows in (table, blank))
    assert_array_equal(model.labels_, expected.labels_)
    pd.testing.assert_frame_equal(model.describe(), expected.describe())
    assert decisions(model)["q0"] == ("profile", "99 taken as missing")
    assert decisions(model)["q1"][1].startswith("-99 taken as missing")
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").encode(table), expected.encode(blank))


def test_an_unrelated_column_with_groups_of_its_own_counts_in_full():
    kinds, table = customers(200)
    model = fit(table, "auto")
    assert (model.n_clusters_, purity(kinds, model.labels_) > 0.97) == (4, True)


def test_weights_act_as_repeats():
    table = customers(240)[1].assign(view=np.take(AGREE, ratings(240, 2)[1]["q0"]))
    counts = np.where(np.arange(240) % 4 == 3, 5, np.arange(240) % 3)
    weighted, repeated = fit(table, 4, counts), fit(table.loc[table.index.repeat(counts)], 4)
    assert_array_equal(weighted.labels_.repeat(counts), repeated.labels_)
    assert_array_equal(weighted.cluster_weights_, repeated.cluster_sizes_)
    assert_array_equal(weighted.cluster_sizes_, np.bincount(weighted.labels_))
    described = [model.describe().drop(columns="size") for model in (weighted, repeated)]
    pd.testing.assert_frame_equal(*described)


def test_the_column_of_weights_is_no_question():
    table = ratings(150)[1]
    weights = np.random.default_rng(0).lognormal(0, 0.3, 150)
    for given_as in "W", weights:
        model = fit(table.assign(w=weights), 3, given_as)
        assert decisions(model)["w"] == ("weights", "")
        assert model.inertia_ == fit(table, 3, weights).inertia_
    assert "'w' looks like survey weights" in fit(table.assign(w=weights)).notes_[0]
    for name, values in ("weight", 70 * weights), ("weight_kg", weights):
        assert fit(table.assign(**{name: values})).notes_ == []


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2, np.nan, 1], "'w' has '' in the row at 2: each row needs a weight"),
        ([1, -2, 1, 1], "'w' has '-2' in the row at 1"),
        ([0, 0, 0, 0], "all zero"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    table = pd.DataFrame({"x": [1.5, 2, 8, 9], "w": weights})
    with pytest.raises(ValueError, match=message):
        fit(table, 2, "w")
    with pytest.raises(ValueError, match="has shape"):
        fit(table, 2, [1, 2])


def test_profile_columns_only_describe():
    kinds, table = ratings(150)
    model = fit(table.assign(vote=np.take(["a", "b", "c"], kinds)), profile=["vote"])
    assert_array_equal(model.labels_, fit(table).labels_)
    assert sorted(model.describe()["vote"]) == ["a", "b", "c"]
    assert "vote" not in "".join(model.describe()["set_apart_by"])
    assert_array_equal(model.predict(table), model.labels_)


@pytest.mark.filterwarnings("ignore::ckmeans.exceptions.ChoiceWarning")
@pytest.mark.parametrize("n", [200, 12_000])
def test_one_seed_and_k_give_the_same_groups_on_any_threads(n):
    rows = np.random.default_rng(0).random((n, 2))
    chosen = fit(rows, range(5, 8), n_threads=1)
    for model in fit(rows, chosen.n_clusters_, n_threads=3), fit(rows, [chosen.n_clusters_]):
        assert_array_equal(model.labels_, chosen.labels_)
        assert_array_equal(model.stability_, chosen.stability_)


def test_the_scores_are_ordinary_silhouettes():
    table = ratings(300)[1]
    model = fit(table, "auto")
    exact = silhouette_score(model.encode(table), model.labels_)
    assert model.k_scores_["silhouette"][model.n_clusters_ - 2] == pytest.approx(exact)


def test_plain_groups_in_two_families_are_not_merged():
    kinds = np.arange(400) % 4
    centers = np.c_[np.outer(kinds // 2, [8] * 6), 3 * np.eye(4)[kinds].repeat(2, axis=1)]
    model = fit(np.random.default_rng(0).normal(centers), "auto")
    assert model.k_scores_["silhouette"].argmax() == 0
    assert (model.n_clusters_, purity(kinds, model.labels_) > 0.97) == (4, True)


def test_auto_goes_past_eight_only_while_that_pays():
    rng = np.random.default_rng(0)
    assert fit(rng.normal(12 * np.eye(10)[np.arange(400) % 10]), "auto").n_clusters_ == 10
    assert fit(ratings(400)[1], "auto").k_scores_["k"].max() == 8
    assert fit(ratings(42)[1], "auto").k_scores_["k"].max() == 4


def test_cuts_of_a_cloud_are_called_so_and_are_unstable():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(400, 7))
    cut, apart = fit(cloud, 5), fit(cloud + 9 * np.eye(7)[np.arange(400) % 5], 5)
    assert cut.stability_.max() < 0.7 < 0.95 < apart.stability_.min()
    assert "no clear groups" in cut.notes_[0] and "not be found again" in cut.notes_[1]
    assert apart.notes_ == []
    with pytest.warns(ChoiceWarning, match="no clear groups"):
        assert fit(pd.DataFrame(rng.choice(list("abc"), (300, 7))), "auto").n_clusters_ == 2


def test_a_refit_keeps_the_encoding_and_the_numbers(tmp_path):
    kinds, second = customers(400, seed=1)
    second = second[(kinds != 0) | (np.arange(400) < 100)].assign(channel="web")
    first = fit(customers(400)[1].assign(channel="shop"), 4, profile=["channel"], missing=["-1"])
    second.loc[1, "spend"] = -1
    refit = Segmenter(init=first).fit(second.iloc[:, ::-1])
    assert np.mean(refit.labels_ == first.predict(second)) > 0.98
    assert refit.cluster_sizes_.tolist() != sorted(refit.cluster_sizes_, reverse=True)
    assert refit.encoding_ == first.encoding_
    assert refit.typical_values()["channel"] == ["web"] * 4
    assert refit.traits(0)[2].overall == pytest.approx(second["spend"].drop(1).mean())
    refit.save(tmp_path / "m.npz")
    assert_array_equal(load(tmp_path / "m.npz").predict(second), refit.labels_)
    clone = pytest.importorskip("sklearn.base").clone(refit)
    assert_array_equal(clone.fit(second).labels_, refit.labels_)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n_clusters": 3}, "keeps the earlier model's 4 groups"),
        ({"ignore": ["spend"]}, "cannot change how 'spend' is used"),
        ({"categorical": ["visits"]}, "cannot change how 'visits' is used"),
        ({"init": Segmenter()}, "must be a fitted Segmenter"),
    ],
)
def test_a_refit_refuses_other_choices(changes, message):
    table = customers(80)[1]
    with pytest.raises(ValueError, match=message):
        Segmenter(**{"init": fit(table, 4), **changes}).fit(table)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "factor"),
    [("spend", 100), ("spend", 0.01), ("height", 2.54), ("share", 0.01), ("visits", np.nan)],
)
def test_predict_names_a_column_that_changed(name, factor):
    def wave(seed):
        rng = np.random.default_rng(seed)
        return customers(300, seed)[1].assign(
            height=rng.normal(68, 4, 300), share=rng.integers(101, size=300)
        )

    model, new = fit(wave(0), 4), wave(1)
    for rows in new, new[::4], new[:1]:
        model.predict(rows)
    with pytest.warns(UserWarning, match=f"column '{name}'") as caught:
        model.predict(new.assign(**{name: new[name] * factor}))
    assert len(caught) == 1


def test_one_thread_starts_none_and_a_failed_start_is_survived(monkeypatch):
    table = ratings(30_000, n_questions=3)[1]
    expected, starts = fit(table, n_threads=2).labels_, []

    def refuse(thread):
        starts.append(thread)
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert_array_equal(fit(table, n_threads=1).labels_, expected)
    assert starts == []
    assert_array_equal(fit(table, n_threads=2).labels_, expected)
    assert starts


CELLS = [
    [0.0, 1.0, np.nan],
    [-1e30, 0.0, 1e-30, 0.5, 2.5, 1e30, np.nan],
    [*1.5 ** np.arange(30), 0, np.nan],
    [*AGREE, "Don't know", None],
    ["a", "b", "Refused", None],
    ["x", None],
    ["a;b", "b;c", "a", "c;a", "c", "b", None],
    ["2024-01-05", "2021-11-30", "9999-12-31", None],
]


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@settings(max_examples=150)
@given(
    kinds=st.lists(st.sampled_from(range(len(CELLS))), min_size=1, max_size=5),
    n=st.integers(4, 60),
    k=st.sampled_from([1, 2, 3, "auto"]),
    seed=st.integers(0, 99),
)
def test_any_small_table_is_consistent(tmp_path_factory, kinds, n, k, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.getbasetemp()
    cells = [np.array(CELLS[kind], object) for kind in kinds]
    table = pd.DataFrame([rng.choice(c, n, p=rng.dirichlet([0.5] * len(c))) for c in cells]).T
    weights = np.r_[1, 1, 1, 1, rng.integers(3, size=n - 4)] if seed % 2 else np.ones(n)
    table["first"], table["about"] = np.arange(n) % 3 + 0.5, table[0]
    columns = list(map(str, table.columns)) if seed % 3 == 0 else None
    model = fit(table, k, weights, columns=columns, profile=["about"], scale=seed % 5 > 0)
    model.save(folder / "m.npz")
    labels, errors = load(folder / "m.npz").assign(table)
    assert_array_equal(labels, model.labels_)
    assert_allclose(errors @ weights, model.inertia_)
    assert model.describe()["share"].is_monotonic_decreasing
    assert ((model.stability_ >= 0) & (model.stability_ <= 1)).all()
    if seed % 4 == 0:
        model.report(folder / "m.html")
        assert ">nan" not in (folder / "m.html").read_text("utf-8")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_groups_agree_with_the_labels_of_published_tables(data_dir):
    agreement = pytest.importorskip("sklearn.metrics").adjusted_rand_score
    scores = []
    for path in sorted((data_dir / "labelled").glob("*.csv")):
        table = pd.read_csv(path, na_values=["rotary"])
        label = table.pop("label").astype(str)
        k = int((label.value_counts(normalize=True) >= 0.02).sum())
        at_k, chosen = fit(table, k).labels_, fit(table, "auto").labels_
        again = fit(table, "auto", random_state=1).labels_
        scores.append([agreement(label, at_k), agreement(label, chosen), agreement(chosen, again)])
    assert (np.mean(scores, axis=0) >= [0.36, 0.36, 0.93]).all()
