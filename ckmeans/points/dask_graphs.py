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
_BARRIER = re.compile(r"\bbarrier-")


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


def shuffles(collection: Any) -> set[Any]:
    """Return a key for each step that leaves rows in the order in which they happened to arrive.

    These are the shuffles on disk and between workers, each of which waits at one barrier task. An
    array's rechunking can have a barrier too, but keeps the order.
    """
    graph = collection.__dask_graph__()
    names = ((key, key[0] if isinstance(key, tuple) else key) for key in graph)
    barriers = (key for key, name in names if _BARRIER.search(str(name)))
    return {key for key in barriers if not _is_rechunking(graph[key])}


def _is_rechunking(task: Any) -> bool:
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
