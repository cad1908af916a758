"""Segmenter: its decisions, descriptions and predictions."""

import numpy as np
import pytest
from survey_tools import decisions, fit

from ckmeans import Segmenter

pd = pytest.importorskip("pandas")

SIZES = [120, 60, 20]
TRUTH = np.repeat([2, 0, 1], [20, 120, 60])


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.normal(np.take([30, 50, 70], TRUTH), 2).round(1),
            "income": rng.normal(np.take([90_000, 20_000, 50_000], TRUTH), 3000).round(),
            "issue": np.take(["rent", "tax", "care"], TRUTH),
        }
    )


def test_chooses_k_and_numbers_groups_by_size(survey):
    model = fit(survey, "auto")
    np.testing.assert_array_equal(model.labels_, TRUTH)
    assert model.cluster_sizes_.tolist() == SIZES
    assert fit(survey, range(2, 6)).k_scores_["k"].tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("k", [3, 4, 5, 6])
def test_finds_the_groups_planted_in_a_noisy_survey(k):
    rng, n = np.random.default_rng(0), 600
    truth, letters = np.arange(n) % k, np.array(list("abcdef"))
    columns = {}
    for i in range(4):
        columns[f"number {i}"] = rng.normal(rng.permutation(k)[truth] / k, 0.15)
        usual = letters[rng.permutation(k)[truth]]
        columns[f"answer {i}"] = np.where(rng.random(n) < 0.85, usual, rng.choice(letters, n))
        columns[f"noise {i}"] = rng.choice(letters, n)
    assert fit(pd.DataFrame(columns), "auto").n_clusters_ == k


@pytest.mark.filterwarnings("ignore::ckmeans.exceptions.ChoiceWarning")
def test_one_outlier_is_not_the_whole_result():
    values = np.random.default_rng(0).normal(size=(500, 3))
    values[7, 0] = 1e6
    model = fit(values, "auto")
    assert model.cluster_sizes_[0] < 400
    assert model.notes_[0].startswith("1 row with a wild value did not shape the groups")
    unscaled = fit(values, "auto", scale=False)
    assert unscaled.cluster_sizes_[0] < 400
    assert "k = 2 scores higher, but only sets" in " ".join(unscaled.notes_)


def test_describe_speaks_in_the_original_units(survey):
    survey.loc[25, "income"] = np.nan
    described = fit(survey).describe()
    assert described["size"].tolist() == SIZES
    assert described["share"].tolist() == [0.6, 0.3, 0.1]
    np.testing.assert_allclose(described["income"], survey.groupby(TRUTH)["income"].mean())
    assert described["issue"].tolist() == ["rent", "tax", "care"]
    assert described.loc[2, "set_apart_by"] == "high age; issue = care; low income"


def test_a_column_called_size_does_not_replace_the_group_size(survey):
    described = fit(survey.rename(columns={"age": "size"})).describe()
    assert described["size"].tolist() == SIZES
    assert described["size_2"].round(-1).tolist() == [30, 50, 70]


@pytest.mark.parametrize("n_answers", [2, 3, 20])
def test_answers_are_equally_far_apart_and_weigh_the_same_however_many(n_answers):
    table = pd.DataFrame({"answer": [f"a{i % n_answers}" for i in range(120)]})
    corners = np.unique(fit(table, 2).encode(table), axis=0)
    assert corners.var(axis=0).sum() == pytest.approx(0.7, rel=1e-5)
    distances = np.linalg.norm(corners[:, None] - corners, axis=2)[np.triu_indices(n_answers, 1)]
    np.testing.assert_allclose(distances, distances[0], rtol=1e-5)


def test_one_odd_answer_does_not_get_its_own_group(survey):
    survey["odd"] = ["yes"] + ["no"] * 199
    assert fit(survey).cluster_sizes_.tolist() == SIZES


@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e12)])
def test_units_do_not_matter(survey, factor, offset):
    rescaled = survey.assign(age=survey["age"] * factor + offset)
    assert fit(rescaled).inertia_ == pytest.approx(fit(survey).inertia_, rel=1e-3)


def test_unscaled_numbers_keep_their_units(survey):
    numbers = survey[["age", "income"]]
    expected = (numbers - numbers.groupby(TRUTH).transform("mean")).pow(2).to_numpy().sum()
    assert fit(numbers, scale=False).inertia_ == pytest.approx(expected)


def test_useless_columns_are_left_out_with_a_reason(survey):
    n, rng = len(survey), np.random.default_rng(1)
    useless = {
        "respondent": (rng.permutation(n) + 1000, "identifier"),
        "HouseholdID": (rng.integers(10**6, size=n), "identifier"),
        "order_number": (rng.integers(10**6, size=n), "identifier"),
        "mobile": (rng.integers(10**10, 10**11, size=n), "identifier"),
        "cluster": (TRUTH, "results of an earlier run"),
        "squared_error": (rng.random(n), "results of an earlier run"),
        "email": ([f"user{i}@example.org" for i in range(n)], "identifier"),
        "comment": ([f"I have {i} things to say" for i in range(n)], "free text"),
        "Timestamp": (
            pd.date_range("2024-01-01", periods=n, freq="h"),
            "when the row was recorded",
        ),
        "ORDERNUMBER": (rng.integers(10**6, size=n), "identifier"),
        "weight": (rng.lognormal(0, 0.3, n), "looks like survey weights"),
        "wave": ([3.0] * (n - 1) + [np.nan], "constant"),
        "state": ("Ohio", "constant"),
        "unused": (np.nan, "empty"),
    }
    model = fit(survey.assign(**{name: values for name, (values, _) in useless.items()}))
    assert model.inertia_ == fit(survey).inertia_
    for name, (_, reason) in useless.items():
        assert decisions(model)[name] == ("left out", reason)


def test_names_in_a_long_table_are_left_out_and_rare_answers_pooled():
    n, rng = 25_000, np.random.default_rng(0)
    jobs = [f"job {i}" for i in rng.zipf(1.5, n) % 500]
    model = fit(pd.DataFrame({"name": [f"n{i}" for i in range(n)], "job": jobs}), 2)
    assert decisions(model)["name"] == ("left out", "identifier")
    assert "pooled" in decisions(model)["job"][1]
    assert model.cluster_centers_.shape == (2, 52)


def test_columns_ignore_and_categorical_override_the_decisions(survey):
    survey = survey.assign(row=range(200), region=[1, 2] * 100)
    chosen = decisions(fit(survey, columns=["row", "AGE"]))
    assert [name for name, (use, _) in chosen.items() if use == "number"] == ["age", "row"]
    assert decisions(fit(survey, ignore="age"))["age"] == ("left out", "as asked")
    assert decisions(fit(survey, categorical=["region"]))["region"][0] == "category"
    with pytest.raises(ValueError, match=r"no column named 'agee'.*'age'"):
        fit(survey, ignore=["agee"])
    with pytest.raises(ValueError, match="both used and ignored"):
        fit(survey, columns=["age"], ignore=["age"])
    with pytest.raises(ValueError, match="no column is left"):
        fit(survey[["row"]])


def test_a_box_that_is_ticked_or_blank_is_a_category(survey):
    model = fit(survey.assign(owner=np.where(TRUTH == 1, 1, np.nan)))
    assert model.describe()["owner"].tolist() == ["(missing)", "1", "(missing)"]


def test_missing_values_drop_no_rows(survey):
    survey.loc[[30, 150], "age"] = np.nan
    survey.loc[[31, 151], "issue"] = None
    model = fit(survey)
    np.testing.assert_array_equal(model.labels_, TRUTH)
    assert decisions(model)["age"] == ("number", "2 missing")


def test_a_stray_word_is_an_error_unless_its_column_is_not_used(survey):
    survey["age"] = survey["age"].astype(object)
    survey.loc[7, "age"] = "unknown"
    with pytest.raises(ValueError, match="'age' has 'unknown' in the row at 7"):
        fit(survey)
    assert fit(survey, ignore=["age"]).cluster_sizes_.tolist() == SIZES
    assert decisions(fit(survey, missing=["unknown"]))["age"][0] == "number"


def test_a_non_answer_is_missing_among_numbers_and_an_answer_among_words(survey):
    survey["score"] = np.where(np.arange(200) % 9, TRUTH * 5.0, np.nan)
    worded = survey.assign(score=survey["score"].astype(object).fillna("Don't know"))
    model = fit(worded)
    assert model.inertia_ == fit(survey).inertia_
    assert "in the row at 0" in model.notes_[0]
    assert model.predict(worded[:1]).tolist() == [2]
    ticked = fit(survey.assign(box=np.where(TRUTH, "Not sure", "")))
    assert decisions(ticked)["box"][0] == "category"


def test_durations_are_numbers(survey):
    model = fit(survey.assign(wait=pd.to_timedelta(TRUTH, "min")))
    assert model.typical_values()["wait"] == [0, 60, 120]


def test_integers_too_wide_for_numpy_are_numbers():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"n": polars.Series(TRUTH).cast(polars.Int128)})
    assert fit(frame).typical_values()["n"] == [0, 1, 2]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Q1,Q2,Q3\nYour age?,Your income?,Issue\n", ["Q1", "Q2", "Q3"]),
        ('a,b,c\nAge,Pay,Issue\n"{""ImportId"":1}","{""ImportId"":2}",{}\n', ["a", "b", "c"]),
        ("You,,Issue?\nAge,Pay,Response\n", ["Age (You)", "Pay (You)", "Issue?"]),
    ],
)
def test_the_header_rows_of_survey_tools_are_not_data(survey, tmp_path, heading, names):
    (tmp_path / "a.csv").write_text(heading + survey.to_csv(header=False, index=False))
    model = fit(tmp_path / "a.csv")
    assert list(decisions(model)) == names
    np.testing.assert_array_equal(model.labels_, TRUTH)


def test_totals_without_a_label_are_not_data(survey, tmp_path):
    totals = f"{survey['age'].sum():.1f},{survey['income'].sum()},\n"
    (tmp_path / "a.csv").write_text(survey.to_csv(index=False) + totals)
    np.testing.assert_array_equal(fit(tmp_path / "a.csv").labels_, TRUTH)


def test_a_last_answer_of_average_is_data(tmp_path):
    (tmp_path / "a.csv").write_text("rating,n\n" + "Poor,1\nGood,3\nAverage,2\n" * 4)
    assert fit(tmp_path / "a.csv").cluster_sizes_.tolist() == [4, 4, 4]


def test_spellings_of_one_answer_are_merged(survey):
    expected = fit(survey).inertia_
    survey.loc[[30, 31, 32], "issue"] = [" Rent", "RENT.", "\uff52ent"]
    model = fit(survey)
    assert model.inertia_ == expected
    assert "read as 'rent'" in decisions(model)["issue"][1]


def test_every_source_gives_the_same_result(survey, tmp_path):
    polars = pytest.importorskip("polars")
    survey["member"] = np.arange(200) % 3 == 0
    survey.loc[3, "income"] = np.nan
    survey.loc[4, "issue"] = None
    survey.to_csv(tmp_path / "a.csv", index=False)
    survey.to_csv(tmp_path / "b.csv", sep=";", decimal=",", encoding="utf-8-sig", na_rep="n/a")
    survey.to_csv(tmp_path / "c.txt", sep=" ", index=False, header=False, na_rep="NA")
    survey.to_parquet(tmp_path / "d.parquet")
    survey.to_excel(tmp_path / "e.xlsx", index=False)
    sources = [*tmp_path.iterdir(), survey.iloc[:, ::-1], survey.convert_dtypes()]
    sources += [survey.astype({"issue": "category"}), polars.read_csv(tmp_path / "a.csv")]
    before, expected = survey.copy(), fit(survey, 5)
    for source in sources:
        model = fit(source, 5)
        assert model.inertia_ == expected.inertia_, source
        np.testing.assert_array_equal(model.labels_, expected.labels_)
        np.testing.assert_array_equal(expected.predict(source), expected.labels_)
    pd.testing.assert_frame_equal(survey, before)


def test_predict_matches_by_name_and_copes_with_new_answers(survey):
    model = fit(survey)
    new = pd.DataFrame(
        {"extra": ["?", 1], "issue": ["space", "tax"], "Income": [50_000, None], "age": [70, 50]}
    )
    with pytest.warns(UserWarning, match="never saw, such as 'space', in 1 row"):
        assert model.predict(new).tolist() == [2, 1]
    with pytest.raises(ValueError, match="no column named 'age', 'income'"):
        model.predict(new[["issue"]])
    with pytest.raises(ValueError, match="'old' in the row at 0"):
        model.predict(survey[:1].assign(age="old"))


def test_a_model_without_names_matches_by_position(survey):
    numbers = survey[["age", "income"]]
    np.testing.assert_array_equal(fit(numbers.to_numpy()).predict(numbers), TRUTH)


def test_coded_categories_match_however_they_are_stored():
    model = fit(pd.DataFrame({"zip": ["02134"] * 6 + ["10001"] * 4}), 2)
    assert model.predict(pd.DataFrame({"zip": [10001.0, 2134.0]})).tolist() == [1, 0]


def test_bad_calls_are_refused(survey):
    with pytest.raises(ValueError, match="fit"):
        Segmenter().describe()
    with pytest.raises(TypeError, match="DataFrame or a path"):
        fit({"a": [1, 2]})
    with pytest.raises(ValueError, match="no rows"):
        fit(survey[:0])
    with pytest.raises(ValueError, match="n_clusters"):
        fit(survey, "three")
    with pytest.raises(ValueError, match="not finite"):
        fit(survey.assign(age=np.inf))


@pytest.mark.filterwarnings("ignore::ckmeans.exceptions.ChoiceWarning")
def test_votes_alone_recover_the_parties(data_dir):
    metrics = pytest.importorskip("sklearn.metrics")
    path = data_dir / "tables" / "house-votes-84.csv"
    model = fit(path, "auto", ignore=["Class"])
    assert metrics.adjusted_rand_score(pd.read_csv(path)["Class"], model.labels_) > 0.5


@pytest.mark.filterwarnings("ignore::ckmeans.exceptions.ChoiceWarning")
@pytest.mark.parametrize(
    ("name", "n_rows", "n_used"),
    [
        *[("anes96", 944, 10), ("house-votes-84", 435, 17), ("penguins", 344, 8)],
        *[("USArrests", 50, 4), ("wholesale_customers", 440, 8), ("winequality-red", 1599, 12)],
    ],
)
def test_published_tables_need_no_options(data_dir, name, n_rows, n_used):
    model = fit(data_dir / "tables" / f"{name}.csv", "auto")
    assert (len(model.labels_), len(model.features_)) == (n_rows, n_used)
    assert all(model.describe()["set_apart_by"])
