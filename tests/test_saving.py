"""Saved models: round trips, old files, and files that must be refused."""

import io
import itertools
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ckmeans import BalancedKMeans, BisectingKMeans, KMeans, MiniBatchKMeans, Segmenter, load
from ckmeans.atomic import atomic_write

SAVED = Path(__file__).parent / "saved"
# The rows that the files in saved/ were fitted on, with two clusters.
X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [10, 10], [10, 12]], dtype=float)
ESTIMATORS = [KMeans, BisectingKMeans, MiniBatchKMeans]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def fitted_state(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_round_trip_keeps_everything(estimator, dtype, path):
    rows = np.random.default_rng(0).normal(size=(300, 3)).astype(dtype)
    model = estimator(7, random_state=3).fit(rows)
    model.save(path)
    loaded = load(path)
    assert type(loaded) is estimator
    assert loaded.get_params() == model.get_params()
    np.testing.assert_equal(fitted_state(loaded), fitted_state(model))
    assert loaded.cluster_centers_.dtype == dtype
    np.testing.assert_array_equal(loaded.predict(rows + 1), model.predict(rows + 1))
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)


@pytest.mark.filterwarnings("ignore::ckmeans.exceptions.ChoiceWarning")
def test_a_segmenter_and_column_names_survive(path):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"größe": X[:, 0], "kind": ["a", "a", None, "a", "b", "b"]})
    model = Segmenter(range(2, 3), columns=table.columns, random_state=0).fit(table)
    model.save(path)
    pd.testing.assert_frame_equal(load(path).describe(), model.describe())
    assert load(path).decisions_ == model.decisions_
    np.testing.assert_array_equal(load(path).predict(table), model.labels_)
    KMeans(2, random_state=0).fit(pd.DataFrame(X, columns=["größe", "y"])).save(path)
    assert load(path).feature_names_in_.tolist() == ["größe", "y"]


@pytest.mark.parametrize(
    ("estimator", "version"),
    [*itertools.product([*ESTIMATORS, Segmenter], [1, 2]), (BalancedKMeans, 2)],
)
def test_files_of_each_version_still_load(estimator, version):
    model = load(SAVED / f"{estimator.__name__}-v{version}.npz")
    assert type(model) is estimator
    new = SAVED / "new_rows.csv" if estimator is Segmenter else [[0.2, 0.2], [9, 9]]
    np.testing.assert_array_equal(model.cluster_sizes_[model.predict(new)], [4, 2])


def test_a_custom_metric_must_be_passed_again(path):
    def chebyshev(a, b):
        return np.abs(a - b).max()

    model = KMeans(2, metric=chebyshev, random_state=0).fit(X)
    model.save(path)
    with pytest.raises(ValueError, match="custom metric chebyshev"):
        load(path)
    np.testing.assert_array_equal(load(path, metric=chebyshev).transform(X), model.transform(X))
    KMeans(2, random_state=0).fit(X).save(path)
    with pytest.raises(ValueError, match="uses the metric 'euclidean'"):
        load(path, metric=chebyshev)


def test_starting_centres_are_kept_but_functions_and_generators_are_not(path):
    KMeans(2, init=X[[0, 4]], random_state=np.random.default_rng(0)).fit(X).save(path)
    assert (load(path).init.tolist(), load(path).random_state) == ([[0, 0], [10, 10]], None)
    KMeans(2, init=lambda rows, k, random_state: rows[[0, 4]]).fit(X).save(path)
    assert load(path).predict([[9, 9]]).tolist() == [1]
    with pytest.raises(ValueError, match="init was not saved"):
        load(path).fit(X)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    path.write_bytes(b"old")
    path.chmod(0o600)
    with pytest.raises(ValueError, match="fit"):
        KMeans().save(path)
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]
    mode = path.stat().st_mode
    KMeans(2, random_state=0).fit(X).save(path)
    assert path.stat().st_mode == mode


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def rewrite(path, edit, name="KMeans", version=1):
    """Copy a saved model with valid checksums, after edit(header, members) has changed it."""
    with zipfile.ZipFile(SAVED / f"{name}-v{version}.npz") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    header = json.loads(np.load(io.BytesIO(members["ckmeans.npy"])).tobytes())
    edit(header, members)
    members["ckmeans.npy"] = npy(np.frombuffer(json.dumps(header).encode(), np.uint8))
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def attributes(header):
    return header["model"]["estimator"][2]["dict"]


def first_feature(header):
    return attributes(header)["features_"][0]["record"][1]["dict"]


def replacing(attribute, data):
    def edit(header, members):
        members[attributes(header)[attribute]["array"] + ".npy"] = data

    return edit


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda header, members: header.update(version=3, model="anything"))
    with pytest.raises(ValueError, match=r"version 3, from a newer ckmeans.*upgrade"):
        load(path)


def test_foreign_files_are_called_foreign(path):
    other = io.BytesIO()
    np.savez(other, centers=X)
    for data in (b"x,y\n1,2\n", npy(X), other.getvalue()):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="not a ckmeans model"):
            load(path)


HUGE = npy(np.zeros((2, 2))).replace(b"(2, 2), }" + b" " * 12, b"(2000000, 2000000), }")
MISFITS = {
    "a shape of 32 TB": (replacing("cluster_centers_", HUGE), "KMeans"),
    "a pickle": (replacing("cluster_centers_", npy(np.array([[{}]], object))), "KMeans"),
    "NaN centres": (replacing("cluster_centers_", npy(np.full((2, 2), np.nan))), "KMeans"),
    "a wrong width": (replacing("cluster_centers_", npy(np.zeros((2, 3)))), "KMeans"),
    "a lost array": (lambda header, members: members.popitem(), "KMeans"),
    "a foreign class": (lambda h, _: h.update(model={"record": ["Popen", {"dict": {}}]}), "KMeans"),
    "a loop": (replacing("children_", npy([[0, 2], [-1, -1], [-1, -1]])), "BisectingKMeans"),
    "a tree of fractions": (
        replacing("children_", npy([[1.5, 2], [-1, -1], [-1, -1]])),
        "BisectingKMeans",
    ),
    "a word for a mean": (lambda header, _: first_feature(header).update(mean="x"), "Segmenter"),
    "a scale of zero": (lambda header, _: first_feature(header).update(scale=0), "Segmenter"),
    "no columns": (lambda header, _: attributes(header).pop("features_"), "Segmenter"),
    "a lost group": (replacing("group_of_cluster_", npy([0, 7])), "Segmenter"),
}


@pytest.mark.parametrize("fault", MISFITS)
def test_parts_that_do_not_fit_are_damage(path, fault):
    rewrite(path, *MISFITS[fault])
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


@pytest.mark.parametrize(
    ("record", "changes"),
    [
        ("NumberFeature", {"cap": -1}),
        ("DateFeature", {"center": "x"}),
        ("ScaleFeature", {"steps": [0]}),
        ("CategoryFeature", {"blank": 200}),
        ("OptionsFeature", {"separator": "("}),
        ("Encoding", {"importance": [1]}),
    ],
)
def test_an_encoding_that_no_fit_could_give_is_damage(path, record, changes):
    def change(value):
        if isinstance(value, list) and value[:1] == [record]:
            value[1]["dict"].update(changes)
        elif isinstance(value, (list, dict)):
            for item in value.values() if isinstance(value, dict) else value:
                change(item)

    rewrite(path, lambda header, _: change(header), "survey", version=2)
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_a_cut_file_is_called_damaged(path):
    data = (SAVED / "KMeans-v1.npz").read_bytes()
    for length in [0, *range(40, len(data), 97)]:
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match="is damaged"):
            load(path)


@pytest.mark.parametrize("name", ["BisectingKMeans-v1", "Segmenter-v1", "survey-v2"])
def test_changed_bytes_are_refused_or_harmless(path, name):
    original = SAVED / f"{name}.npz"
    centers, rng, refused = load(original).cluster_centers_, random.Random(0), 0
    for _ in range(300):
        data = bytearray(original.read_bytes())
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(data)
        try:
            loaded = load(path)
        except ValueError as error:
            assert str(error).startswith(str(path))
            refused += 1
        else:
            np.testing.assert_array_equal(loaded.cluster_centers_, centers)
    assert refused > 150


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["survey-v1", "survey-v2"])
def test_a_saved_segmenter_gives_the_groups_and_descriptions_that_it_gave(name, path):
    """The JSON file holds what the code that wrote the model returned."""
    pd = pytest.importorskip("pandas")
    then, rows = json.loads((SAVED / f"{name}.json").read_text()), SAVED / "survey.csv"
    load(SAVED / f"{name}.npz").save(path)
    for model in load(SAVED / f"{name}.npz"), load(path):
        labels, errors = model.assign(rows)
        assert labels.tolist() == then["labels"]
        np.testing.assert_allclose(errors, then["errors"], rtol=1e-6)
        described = model.describe().reset_index(drop=True)
        pd.testing.assert_frame_equal(described, pd.DataFrame(then["describe"]))
        for trait, fields in zip(model.traits(0), then["traits"], strict=True):
            assert list(vars(trait).values()) == pytest.approx(fields)
    assert Segmenter(init=model).fit(rows).n_clusters_ == model.n_clusters_
    model.report(path)
    assert ("simplified silhouette" in path.read_text("utf-8")) == (name == "survey-v1")


def test_centres_alone_are_a_model(path):
    model = KMeans(2)
    model.cluster_centers_ = np.eye(2)
    model.save(path)
    assert load(path).predict([[0, 3]]).tolist() == [1]


def test_a_subclass_with_parameters_of_its_own_is_saved_as_its_base(path):
    class Tagged(KMeans):
        def __init__(self, n_clusters=2, tag="a"):
            super().__init__(n_clusters)
            self.tag = tag

    Tagged().fit(X).save(path)
    assert (type(load(path)), load(path).n_clusters) == (KMeans, 2)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, Segmenter])
@pytest.mark.parametrize("centers", [X[:3], X[:2, :1], X[:2] * np.nan, X[:2].tolist()])
def test_what_could_not_be_loaded_is_not_saved(estimator, centers, path):
    model = estimator(2, random_state=0).fit(X)
    model.cluster_centers_ = centers
    with pytest.raises(ValueError, match=r"cannot be saved: its .* do not fit"):
        model.save(path)
    assert not path.exists()


@pytest.mark.parametrize("parameter", ["init", "fixed_centers"])
def test_centres_given_longitude_first_refit_the_same(tmp_path, parameter):
    pandas = pytest.importorskip("pandas")
    places = pandas.DataFrame(X + np.array([0, 40]), columns=["lon", "lat"])
    model = KMeans(2, metric="haversine", **{parameter: places.iloc[[0, 5]]}).fit(places)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert getattr(loaded, parameter).tolist() == [[40, 0], [52, 10]]
    assert loaded.fit(places).cluster_centers_.tolist() == model.cluster_centers_.tolist()
