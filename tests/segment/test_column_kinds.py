"""Scales, dates, amounts and ticked options are read as they are meant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from survey_tools import AGREE, customers, decisions, fit, pd, purity, ratings

SCALES = [
    "Strongly disagree|Somewhat disagree|Neutral|Somewhat agree|Strongly agree",
    "Disagree strongly|Disagree a little|Agree a little|Agree strongly",
    "Never|Rarely|Sometimes|Often|Always",
    "Never|Once a year or less|Monthly|A few times per week|Every day",
    "Very dissatisfied|Dissatisfied|Neither satisfied nor dissatisfied|Satisfied|Very satisfied",
    "Extremely unlikely to vote|Unlikely to vote|Likely to vote|Extremely likely to vote",
    "Not at all important|Slightly important|Moderately important|Important|Very important",
    "No, not rude at all|Yes, somewhat rude|Yes, very rude",
    "Very poor|Poor|Fair|Good|Very good|Excellent",
    "Strongly oppose|Oppose|Support|Strongly support",
    "Not at all|To a small extent|To some extent|To a great extent",
    "Low|Medium|High|Very_High",
    "1 - Not at all|2|3|4|10 - Completely",
    "Cold (1)|Mild (2)|Hot (3)",
    "Under 18|18\u201324|25-34|35 to 54|55+",
    "Less than $5,000|$5,000 - $24,999|$25k-$100k|$100,000 or more",
    "Less than 6 months|6-12 months|1-2 years|More than 2 years",
    "None|1|2|3+",
    "Under £20k|£20k-£50k|£50k-£1m|Over £1m",
    "$500-$1K|$1-5K|$500K-$1M|$1M-$10M|$1.5bn+",
    "Less than 1 million|1-10 million|1 billion or more",
    "3-4 times a year|1-2 times a month|1-2 times a week|3+ times a day",
    "500-999 €|10.000-19.999 €|20.000-49.999 €",
    "0.5-0.999|1.000-1.5|2+",
    "18-24 years|25-34|35+",
    "0|Less than 1 hour|1-2 hours|3 days",
]
UNORDERED = [
    "North|South|East",
    "1. White|2. Black or African American|3. Asian",
    "1 - Car|2 - Bus|3 - Bike|4 - Other (please specify)",
    "North-east (1)|Centre (2)|Islands (3)",
    "1) Single|2) Married|3) Divorced / separated",
    "5 MB|1 GB|2 TB",
    "500m|5k|10k",
    "Under 6m|1-2y|3-5y",
    "$10-$20|£15-£30|¥500-¥900",
    "1-10|3-4|11-20",
    "1-2 times weekly|3-4 times yearly|5-6 times daily",
    "Good Friday|Bad Ems|Fair Isle",
    "12 High St|3 Mill Lane|40 Park Road",
    "Reno, NV|Austin, TX|Dallas, TX|Salem, OR|Salem, MA",
    "Yes, often|Yes, by post|No, not yet|No, by choice",
]


def column(answers):
    return pd.DataFrame({"q": sorted(answers) * 6})


@pytest.mark.parametrize("scale", SCALES)
def test_known_scales_are_put_in_order(scale):
    steps = scale.split("|")
    model = fit(column([*steps, "Don\u2019t know", "99 - Refused"]), 2)
    use, detail = decisions(model)["q"]
    assert (use, detail.split("; ")[0]) == ("scale", " < ".join(steps))
    assert "12 missing" in detail
    assert (np.diff(model.encode(pd.DataFrame({"q": steps}))[:, 0]) > 0).all()


@pytest.mark.parametrize("answers", UNORDERED)
def test_other_answers_stay_unordered(answers):
    assert decisions(fit(column(answers.split("|")), 2))["q"][0] == "category"


def test_words_and_declared_orders_group_people_as_numbers_do(tmp_path):
    polars = pytest.importorskip("polars")
    numbers, letters = ratings(300)[1], list("maybe")
    lettered = numbers.map(letters.__getitem__)
    ordered = lettered.astype(pd.CategoricalDtype([*letters, "Not sure"], ordered=True))
    ordered.to_parquet(tmp_path / "a.parquet")
    models = [
        fit(numbers.map(AGREE.__getitem__)),
        fit(ordered),
        fit(tmp_path / "a.parquet"),
        fit(polars.DataFrame(lettered.to_dict("list")).cast(polars.Enum(letters))),
        fit(lettered, scales=dict.fromkeys(lettered, letters)),
    ]
    for model in models:
        assert_array_equal(model.labels_, fit(numbers).labels_)
        assert model.inertia_ == pytest.approx(fit(numbers).inertia_, rel=1e-4)
    assert decisions(fit(ordered, categorical=["q0"]))["q0"][0] == "category"


def test_a_scale_is_described_by_its_ends():
    kinds, numbers = ratings(300)
    model = fit(numbers.map(AGREE.__getitem__))
    group = model.labels_[0]
    trait, is_high = model.traits(group)[0], numbers["q0"] >= 3
    assert str(trait) == "q0 = Agree or Strongly agree"
    assert trait.value == pytest.approx(is_high[model.labels_ == group].mean())
    assert trait.overall == pytest.approx(is_high.mean())
    assert purity(kinds, model.labels_) > 0.97


@pytest.mark.parametrize(
    ("scales", "message"),
    [
        ({"q": ["S", "M"]}, "'L' in the row at 0, which is not on its scale"),
        ({"q": ["S", "s", "M", "L"]}, "different answers"),
        ({"q": "SML"}, "different answers"),
        ({"size": ["S", "M"]}, "no column named 'size'"),
        (["S", "M", "L"], "must map each column"),
    ],
)
def test_bad_scales_are_refused(scales, message):
    with pytest.raises(ValueError, match=message):
        fit(column("SML"), 2, scales=scales)


def test_a_refusal_is_missing_among_unordered_answers():
    table = column(["bus", "car", "Don't know", "Prefer not to say"])
    assert decisions(fit(table, 2))["q"][1].startswith("3 answers; 'Prefer not to say' taken as")
    assert decisions(fit(table, 2, categorical=["q"]))["q"][1] == "4 answers"


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %H:%M", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]
)
def test_dates_are_days_however_they_are_written(form):
    kinds, table = customers(400)
    written = table.assign(last_visit=table["last_visit"].dt.strftime(form))
    model = fit(written, 4)
    assert model.inertia_ == fit(table, 4).inertia_
    assert purity(kinds, model.labels_) > 0.97
    means = table["last_visit"].groupby(model.labels_).mean().dt.round("D")
    assert model.typical_values()["last_visit"] == means.dt.strftime("%Y-%m-%d").tolist()
    early = table["last_visit"].dt.day <= 12  # These alone would not show which part is the day.
    assert_array_equal(model.predict(written[early]), model.labels_[early])


def test_unclear_dates_are_not_guessed():
    table = pd.DataFrame({"x": [1.5, 9.5] * 6, "day": ["03/04/2024", "05/06/2024"] * 6})
    model = fit(table, 2)
    assert decisions(model)["day"] == ("left out", "unclear dates")
    assert "could start with the day or the month" in model.notes_[0]
    with pytest.raises(ValueError, match="'2024-02-30' in the row at 1, which is not a date"):
        fit(table.assign(day=["2024-01-05", "2024-02-30", "2024-03-01"] * 4), 2, columns=["day"])


def test_skewed_amounts_are_grouped_by_ratio_and_reported_as_they_are():
    kinds = np.arange(600) % 3
    spend = 30.0**kinds * np.random.default_rng(0).lognormal(0, 0.5, 600)
    spend[[0, 3]] = 0, -2
    model = fit(pd.DataFrame({"spend": spend}))
    assert decisions(model)["spend"] == ("number", "logarithmic scale")
    assert purity(kinds, model.labels_) > 0.99
    assert_allclose(model.describe()["spend"], pd.Series(spend).groupby(model.labels_).mean())
    assert_array_equal(fit(pd.DataFrame({"cents": 100 * spend})).labels_, model.labels_)


@pytest.mark.parametrize("separator", [";", ", ", " | "])
def test_ticked_options_are_boxes(separator):
    rng, kinds = np.random.default_rng(0), np.arange(200) % 2
    options = np.array(["TV", "Radio", "Post", "Web (news, blogs)", "App", "Chat"])
    is_ticked = rng.random((200, 6)) < np.where(np.arange(6) // 3 == kinds[:, None], 0.85, 0.05)
    cells = [separator.join(rng.permutation(options[row])) for row in is_ticked]
    cells[0] += f"{separator}my aunt"
    model = fit(pd.DataFrame({"media": cells}), 2)
    assert model.features_[0].labels == sorted(options)
    assert purity(kinds, model.labels_) > 0.97
    (trait,) = model.traits(0)
    answered = is_ticked[(model.labels_ == 0) & is_ticked.any(axis=1)]
    assert trait.value == pytest.approx(answered[:, options == trait.answer].mean())
    assert model.predict(pd.DataFrame({"media": ["tv", "APP"]})).tolist() == [*model.labels_[:2]]


def test_options_may_be_lists():
    lists = [["bus"], ["bus", "car"], ["car"], ["bike", "bus"], ["bike", "car"], []] * 10
    model = fit(pd.DataFrame({"travel": lists}), 2)
    assert model.features_[0].labels == ["bike", "bus", "car"]
    assert model.features_[0].shares == pytest.approx([1 / 3, 1 / 2, 1 / 2])


def test_postal_codes_of_two_countries_are_not_a_quantity():
    codes = [f"{75001 + i % 20}" if i % 9 else f"N{i % 4} 7AB" for i in range(180)]
    assert decisions(fit(ratings(180)[1].assign(POSTALCODE=codes)))["POSTALCODE"][0] == "category"


def test_a_survey_tools_records_are_left_out():
    table, rng = ratings(90)[1], np.random.default_rng(0)
    names = ["Progress", "Duration (in seconds)", "Finished", "LocationLatitude", "Status"]
    with_records = table.assign(**{name: rng.random(90) for name in names})
    assert fit(with_records).inertia_ == fit(table).inertia_
    assert decisions(fit(with_records.drop(columns=names[1:])))["Progress"][0] == "number"


def test_every_column_with_a_stray_word_is_named_at_once():
    table = ratings(90)[1].astype(object)
    model = fit(table)
    table.loc[3, "q1"], table.loc[8, "q5"] = "lots", "few"
    for call in fit, model.predict:
        with pytest.raises(ValueError, match=r"'q1' has 'lots'.*'q5' has 'few'"):
            call(table)


def test_vectors_are_sent_to_fit():
    table = pd.DataFrame({"vector": np.eye(3)[np.arange(30) % 3].tolist()})
    with pytest.raises(ValueError, match=r"'vector' holds vectors.*ckmeans fit"):
        fit(table)
    assert "ckmeans fit" in fit(table.join(ratings(30)[1])).notes_[0]


@pytest.mark.parametrize(
    ("real", "codes"),
    [
        (range(1, 6), [8, 9]),
        (range(11), [98, 99]),
        (range(18, 91), [-99, 999]),
        (range(18, 91), [-9]),
        (np.linspace(-20, 35, 40), [-9999]),
        ([*range(18, 81), 99], []),
        ([*range(5, 700, 7), 999], []),
        ([19, 29, 49, 999], []),
        (range(1, 10), []),
        (range(-1, 2), []),
        ([-1, 1], []),
        ([4, 6, 8], []),
    ],
)
def test_only_codes_apart_from_the_other_values_are_missing(real, codes):
    model = fit(column([*real, *codes]), 1)
    assert model.describe()["q"][0] == pytest.approx(np.mean(real))
    assert ("taken as missing" in decisions(model)["q"][1]) == bool(codes)


@pytest.mark.parametrize(
    ("name", "values", "use"),
    [
        ("partyid", range(7), "number"),
        ("partyid", [*range(1, 8), 99], "number"),
        ("CompanySizeNumber", range(1, 6), "number"),
        ("CompanySizeNumber", ["1", "2-9", "10-49", "50+"], "scale"),
        ("partyid", [101, 205, 317], "category"),
        ("store_id", range(1, 6), "category"),
        ("reason_code", range(1, 6), "category"),
    ],
)
def test_a_short_scale_overrules_a_doubtful_name(name, values, use):
    assert decisions(fit(pd.DataFrame({name: [*values] * 6}), 2))[name][0] == use
