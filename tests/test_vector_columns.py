"""Columns that hold one vector in each cell."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ckmeans import KMeans, MiniBatchKMeans
from ckmeans.points.vectors import stack_vectors

ROWS = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)


def arrow(cells, kind=pa.list_):
    return pa.array(cells, kind(pa.float32()))


def polars(cells):
    return pl.Series("v", cells, pl.List(pl.Float32))


def objects(cells):
    return pd.Series([cell and np.array(cell, np.float32) for cell in cells], name="v")


ANY_LENGTH = {
    "arrow": arrow,
    "arrow, large": lambda cells: arrow(cells, pa.large_list),
    "arrow, sliced": lambda cells: arrow([[9.0], *cells])[1:],
    "arrow, chunked": lambda cells: pa.chunked_array([arrow(cells[:7]), arrow(cells[7:])]),
    "arrow table": lambda cells: pa.table({"v": arrow(cells)}),
    "pandas": objects,
    "pandas frame": lambda cells: objects(cells).to_frame(),
    "pandas on arrow": lambda cells: pd.Series(pd.arrays.ArrowExtensionArray(arrow(cells))),
    "numpy objects": lambda cells: objects(cells).to_numpy(),
    "polars": polars,
    "polars frame": lambda cells: polars(cells).to_frame(),
}
FIXED_LENGTH = {
    "arrow, fixed": lambda cells: pa.array([[0] * 3, *cells], pa.list_(pa.float32(), 3))[1:],
    "arrow tensor": lambda cells: pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.float32(), [3]), pa.array(cells, pa.list_(pa.float32(), 3))
    ),
    "polars, fixed": lambda cells: pl.Series(cells, dtype=pl.Array(pl.Float32, 3)),
}
ALL = ANY_LENGTH | FIXED_LENGTH


@pytest.mark.parametrize("kind", ALL)
def test_a_column_is_clustered_as_its_rows(kind):
    column = ALL[kind](ROWS.tolist())
    model, plain = (KMeans(3, random_state=0).fit(X) for X in (column, ROWS))
    assert model.cluster_centers_.dtype == np.float32
    assert np.array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert np.array_equal(plain.predict(column), plain.labels_)
    assert not hasattr(model, "feature_names_in_")
    assert MiniBatchKMeans(3).partial_fit(column).partial_fit(column).n_features_in_ == 3


@pytest.mark.parametrize("kind", ALL)
def test_a_missing_cell_or_value_is_named(kind):
    cells = ROWS.tolist()
    cells[11][2] = None
    with pytest.raises(ValueError, match="NaN at row 11, column 2"):
        KMeans(3).fit(ALL[kind](cells))
    cells[9] = None
    with pytest.raises(ValueError, match="row 9 of X has no vector"):
        KMeans(3).fit(ALL[kind](cells))


@pytest.mark.parametrize("kind", ANY_LENGTH)
def test_unequal_lengths_are_named_even_if_they_add_up(kind):
    cells = ROWS.tolist()
    cells[9].append(cells[8].pop())
    with pytest.raises(ValueError, match="row 8 of X has a vector of length 2, but the first"):
        KMeans(3).fit(ALL[kind](cells))


@pytest.mark.parametrize("make", [pa.array, pd.Series, pl.Series])
def test_other_columns_are_not_vectors(make):
    assert stack_vectors(make([1.0, 2.0])) is None
    assert stack_vectors(make(["ab", "cd"])) is None
    with pytest.raises(ValueError, match="must be a vector of numbers"):
        stack_vectors(make([[[1.0], [2.0]], [[3.0], [4.0]]]))


@pytest.mark.parametrize("kind", ["arrow", "arrow table", "arrow, fixed", "polars, fixed"])
def test_one_chunk_is_not_copied(kind):
    column = ALL[kind](ROWS.tolist())
    assert np.shares_memory(stack_vectors(column), stack_vectors(column))
