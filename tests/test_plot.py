"""What the plots draw, read back from their Axes."""

import io

import numpy as np
import pytest

from ckmeans import BisectingKMeans, KMeans, Segmenter, choose_k, plot

Figure = pytest.importorskip("matplotlib.figure").Figure


@pytest.fixture
def ax():
    return Figure().subplots()


def blobs(n, width=2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, width)) + 12 * np.eye(3, width)[np.arange(n) % 3]


def dots_and_centres(ax):
    return [np.asarray(collection.get_offsets()) for collection in ax.collections]


def test_two_columns_are_drawn_as_they_are_with_a_colour_for_each_cluster(ax):
    X = blobs(90)
    model = KMeans(3, random_state=0).fit(X)
    assert plot.clusters(model, X, ax) is ax
    dots, centres = dots_and_centres(ax)
    np.testing.assert_array_equal(np.unique(dots, axis=0), np.unique(X, axis=0))
    np.testing.assert_array_equal(centres, model.cluster_centers_)
    colours = list(map(tuple, ax.collections[0].get_facecolors()))
    assert len(set(zip(model.predict(dots), colours, strict=True))) == len(set(colours)) == 3


@pytest.mark.parametrize("width", [3, 40])
def test_more_columns_are_drawn_on_their_principal_components(ax, width):
    X = blobs(300, width) * np.linspace(2, 1, width)
    plot.clusters(KMeans(3, random_state=0).fit(X), X, ax)
    largest = np.linalg.eigvalsh(np.cov(X.T, bias=True))[:-3:-1]
    np.testing.assert_allclose(dots_and_centres(ax)[0].var(axis=0), largest, rtol=1e-6)


def test_one_column_is_drawn_along_the_x_axis(ax):
    X = blobs(30, 1)
    plot.clusters(KMeans(2, random_state=0).fit(X), X, ax)
    np.testing.assert_array_equal(np.sort(dots_and_centres(ax)[0][:, 0]), np.sort(X[:, 0]))


def test_places_around_the_date_line_stay_together(ax):
    X = np.array([[-17.0, 179.0], [-18.0, -179.0], [-14.0, -171.0], [-13.0, -172.0]])
    plot.clusters(KMeans(2, metric="haversine", random_state=0).fit(X), X, ax)
    assert sorted(dots_and_centres(ax)[0][:, 0]) == [179, 181, 188, 189]
    assert (ax.get_xlabel(), ax.xaxis.get_major_formatter()(190)) == ("longitude", "-170")


def test_a_sample_of_many_rows_keeps_the_smallest_cluster(ax):
    X = np.vstack([blobs(200_000), [[500.0, 500.0]]])
    plot.clusters(KMeans(2, init=X[[0, -1]]).fit(X), X, ax)
    dots = dots_and_centres(ax)[0]
    assert len(dots) < 60_000
    assert dots.max() == 500
    assert "200,001 rows" in ax.get_title()


def test_neighbours_differ_in_colour_at_k_50(ax):
    X = np.array([[i % 10, i // 10] for i in range(50)], float) * [1, 2]
    plot.clusters(KMeans(50, init=X).fit(X), X, ax)
    colours = ax.collections[1].get_edgecolors().reshape(5, 10, -1)
    assert all(np.diff(colours, axis=axis).any(axis=2).all() for axis in (0, 1))


def test_scores_peak_at_the_chosen_k(ax):
    assert plot.k_scores(choose_k(blobs(150), range(2, 7), random_state=0), ax) is ax
    ks, scores = ax.lines[0].get_data()
    assert (list(ks), ks[scores.argmax()]) == ([2, 3, 4, 5, 6], 3)


def test_the_dendrogram_keeps_each_branch_together(ax):
    model = BisectingKMeans(6, random_state=0).fit(blobs(150))
    assert plot.dendrogram(model, ax) is ax
    leaves = [int(label.get_text()) for label in ax.get_xticklabels()]
    assert sorted(leaves) == list(range(6))
    for k in range(2, 6):
        branches = [model.cut(k)[model.labels_ == leaf][0] for leaf in leaves]
        assert np.count_nonzero(np.diff(branches)) == k - 1
    with pytest.raises(TypeError, match="BisectingKMeans"):
        plot.dendrogram(KMeans(2).fit(blobs(9)), ax)


def test_the_profile_shows_means_and_dollar_signs_as_text(ax):
    pd, matplotlib = pytest.importorskip("pandas"), pytest.importorskip("matplotlib")
    table = pd.DataFrame({r"$\oops$": [1.5] * 6 + [7.0] * 4, "pay": ["$1_$2^"] * 6 + ["no"] * 4})
    model = Segmenter(2, random_state=0).fit(table)
    assert plot.profile(model, ax) is ax
    assert [text.get_text() for text in ax.texts] == ["1.5", "7", "100%", "0%"]
    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawing, format="svg")
    assert r">$\oops$<" in drawing.getvalue()
    assert ">pay: $1_$2^<" in drawing.getvalue()
    with pytest.raises(ValueError, match="no scores"):
        plot.k_scores(model, ax)


def test_flat_scores_are_drawn_flat(ax):
    with pytest.warns(UserWarning, match="no clear groups"):
        model = Segmenter(random_state=0).fit(np.random.default_rng(0).normal(size=(300, 6)))
    plot.k_scores(model, ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.k_scores_["silhouette"])
    assert ax.get_ylim() == (0, 0.5)


@pytest.mark.parametrize("k", [3, 12])
def test_a_crowded_profile_has_each_top_trait_and_no_overlap(k):
    rng, groups = np.random.default_rng(0), np.minimum(np.arange(900) % 40, k - 1)
    rows = rng.normal(3 * rng.normal(size=(k, 60))[groups]) * 10.0 ** (np.arange(60) % 9 - 2)
    model = Segmenter(k, random_state=0).fit(rows)
    ax = plot.profile(model, Figure(figsize=(6, 5), layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    tops = {max(model.traits(group), key=lambda t: t.contrast).column for group in range(k)}
    assert tops <= {label.get_text() for label in ax.get_yticklabels()}
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) >= 15 * k
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("size", [(4, 9), (12, 3)])
def test_a_map_stays_between_the_poles(size):
    X = np.array([[89.0, -170], [-88, 170], [0, 0], [10, -80], [20, 90]])
    ax = plot.clusters(
        KMeans(2, metric="haversine", random_state=0).fit(X), X, Figure(size).subplots()
    )
    ax.figure.draw_without_rendering()
    assert (ax.get_ylim(), ax.get_xlim()) == ((-90, 90), (-180, 180))


def test_a_map_sizes_dots_by_weight_and_names_hubs_and_axes(ax):
    frame = pytest.importorskip("pandas").DataFrame({"Lng": [10.0, 11, 30], "Lat": [50.0, 51, 52]})
    model = KMeans(2, metric="haversine", random_state=0).fit(frame)
    hubs = [("$A$", [50, 10]), ("B", [52, 30])]
    plot.clusters(model, frame, ax, sample_weight=[2, 3, 4], hubs=hubs)
    dots, markers = dots_and_centres(ax)
    assert (dots.tolist(), markers.tolist()) == (
        [[30, 52], [11, 51], [10, 50]],
        [[10, 50], [30, 52]],
    )
    assert np.ptp(ax.collections[0].get_sizes() / [4, 3, 2]) < 1e-9
    assert [text.get_text() for text in ax.texts] == ["0", "1", r"\$A\$", "B"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Lng", "Lat")
    with pytest.raises(ValueError, match="one value for each of 3 rows"):
        plot.clusters(model, frame, ax, sample_weight=[1, 2])


def test_axes_are_named_after_the_columns(ax):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(blobs(60, 3) * [9, 3, 1], columns=["pay", "age", "kids"])
    plot.clusters(KMeans(3).fit(frame), frame, ax)
    assert [ax.get_xlabel()[-10:], ax.get_ylabel()[-10:]] == ["mostly pay", "mostly age"]
    two = frame[["pay", "age"]]
    model = Segmenter(3).fit(two)
    plot.clusters(model, two, ax)
    for label, values in zip([ax.get_xlabel(), ax.get_ylabel()], model.encode(two).T, strict=True):
        assert np.corrcoef(values, two[label.split()[0]])[0, 1] > 0.9


def test_a_column_of_vectors_is_drawn(ax):
    column = pytest.importorskip("pandas").Series(list(blobs(30)))
    plot.clusters(KMeans(3).fit(column), column, ax)
    assert sorted(dots_and_centres(ax)[0].tolist()) == sorted(blobs(30).tolist())
