"""Dask collections as graphs: blocks of rows, shuffles, and large values that tasks share."""

from __future__ import annotations

import pickle
import re
from typing import Any

import numpy as np

from ckmeans.arrays import Array
from ckmeans.extras import is_instance, require
from ckmeans.points.convert import check_shape

_PIECE_BYTES = 4 << 20  # Dask calls a graph large from 10 MB.
# Shuffles on disk and between workers leave rows as they happened to arrive. Each has one barrier.
_BARRIER = re.compile(r"\bbarrier-")
# These order rows by the partitions that they came from, which depend on the columns that are read.
_OTHER_SHUFFLE = re.compile(r"\b(broadcastjoin|taskshuffle|simpleshuffle)-")


def as_array(X: Any) -> Any:
    """Return the Dask array behind an array, data frame, series or xarray."""
    require("dask.array", "dask")
    if is_instance(X, "xarray", "DataArray"):
        X = X.data
    array = X.to_dask_array() if hasattr(X, "to_dask_array") else X
    if not hasattr(array, "numblocks"):
        raise ValueError(f"Dask input must be an array or a data frame, not a {type(X).__name__}")
    return array


def as_row_blocks(X: Any) -> Any:
    """Return a Dask collection as a 2-D Dask array whose chunks are whole rows."""
    array = as_array(X)
    check_shape(array.shape, "X")
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})


def shuffles(array: Any) -> set[str]:
    """Return the names of the tasks that can order rows differently in another evaluation."""
    graph = array.__dask_graph__()
    keys = {str(key[0] if isinstance(key, tuple) else key): key for key in graph}
    return {
        name
        for name, key in keys.items()
        if _OTHER_SHUFFLE.search(name) or (_BARRIER.search(name) and not _is_rechunking(graph[key]))
    }


def are_shuffled_alike(*arrays: Any) -> bool:
    """Compare arrays that Dask optimised apart, so that only the number of shuffles can agree."""
    found = map(shuffles, arrays)
    return len({(bool(names), len(list(filter(_BARRIER.search, names)))) for names in found}) == 1


def _is_rechunking(task: Any) -> bool:
    """An array's rechunking can have a barrier too, but keeps the order."""
    spec = getattr(task, "spec", None)
    return is_instance(spec, "distributed.shuffle._rechunk", "ArrayRechunkSpec")


def persisted(values: Array) -> Any:
    """Return a 1-D array as a Dask array that later graphs refer to, and so need not hold.

    The scheduler keeps the task of each piece, so unlike scattered data it survives a lost worker.
    """
    da = require("dask.array", "dask")
    pieces = np.array_split(values, values.nbytes // _PIECE_BYTES + 1)
    return da.concatenate([da.from_array(piece, -1, name=False).persist() for piece in pieces])


def sent_once(value: Any) -> Any:
    """Return a value to pass to many tasks. On a cluster, a large one becomes a task of its own.

    A small one stays in each task, where it costs no round trip.
    """
    dask = require("dask", "dask")
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    if not is_instance(client, "distributed", "Client"):
        return value
    data = require("cloudpickle", "dask").dumps(value)
    if len(data) <= _PIECE_BYTES:
        return value
    starts = range(0, len(data), _PIECE_BYTES)
    pieces = [client.submit(bytes, data[at : at + _PIECE_BYTES], pure=False) for at in starts]
    return dask.delayed(_unpickled)(*pieces)


def _unpickled(*pieces: bytes) -> Any:
    return pickle.loads(b"".join(pieces))
