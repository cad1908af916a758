"""Checks of parameters, and the objects that the algorithms take in their place."""

from __future__ import annotations

import inspect
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from ckmeans.algorithms import seeding
from ckmeans.algorithms.flat import Refinement
from ckmeans.algorithms.problem import NONE_FIXED, Fixed, Rules
from ckmeans.arrays import Array, Floats
from ckmeans.assigners import ALGORITHMS
from ckmeans.metrics import Space
from ckmeans.points import Points, as_centers, column_names
from ckmeans.points.rows import LARGEST
from ckmeans.progress import Progress


def whole(name: str, value: Any, least: int = 1) -> int:
    is_whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not is_whole or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def whole_or_none(name: str, value: Any, least: int = 1) -> int | None:
    return None if value is None else whole(name, value, least)


def amount(name: str, value: Any) -> float:
    if not (isinstance(value, (float, int, Real)) and 0 <= float(value) < math.inf):
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def memory(value: Any) -> int | None:
    return None if value is None else int(min(amount("max_memory", value), 2.0**62))


def algorithm(value: Any, space: Space) -> str:
    if one_of("algorithm", value, ALGORITHMS) in ("elkan", "tree") and not space.has_means:
        raise ValueError(
            f"algorithm={value!r} relies on Euclidean geometry, which the {space.name} metric "
            "lacks: use 'auto'"
        )
    return str(value)


def refinement(value: Any, init: Any) -> Refinement:
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    if not (isinstance(value, str) and value in ("auto", "thorough")):
        raise ValueError(f"refine must be 'auto', True, False or 'thorough', not {value!r}")
    return "thorough" if value == "thorough" else isinstance(init, str)


def starts(n_init: Any, init: Any, several: int) -> int:
    """Return how many starts to make. "auto" means `several` for those of low quality."""
    if not (isinstance(n_init, str) and n_init == "auto"):
        several = whole("n_init", n_init)
    elif isinstance(init, str) and init == "k-means++":
        return 1
    return several if isinstance(init, str) or callable(init) else 1


def generator(random_state: Any) -> np.random.Generator:
    """Return a generator. None draws from NumPy's global state, as it does in scikit-learn."""
    if random_state is None or random_state is np.random:
        return np.random.Generator(np.random.mtrand.get_bit_generator())
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**62, dtype=np.int64))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return np.random.default_rng(int(random_state))
    raise ValueError(
        "random_state must be None, a whole number of at least 0, a RandomState or a Generator, "
        f"not {random_state!r}"
    )


def fixed_centers(value: Any, k: int, d: int, names: Array | None, rules: Rules) -> Fixed:
    """Return the first of k centres, for rows with these columns, rounded as the result will be."""
    if value is None or (shape := np.shape(value))[:1] == (0,):
        return NONE_FIXED
    if len(shape) != 2 or shape[1] != d:
        raise ValueError(
            f"fixed_centers has shape {shape}, but needs a row of {d} columns for each centre"
        )
    if shape[0] > k:
        raise ValueError(
            f"fixed_centers has {shape[0]} rows, more than n_clusters={k}, which counts them too"
        )
    own = column_names(value := rules.space.arrange(value))
    if own is not None and names is not None and set(own) == set(names) and any(own != names):
        raise ValueError(f"fixed_centers must have its columns in the order of X's: {list(names)}")
    public = as_centers(value, (shape[0], d), "fixed_centers")
    if np.abs(public).max() > (largest := min(LARGEST, float(np.finfo(rules.dtype).max))):
        raise ValueError(f"fixed_centers holds values past {largest:g}, too large for these rows")
    public = public.astype(rules.dtype).astype(np.float64)
    return Fixed(np.arange(len(public)), rules.space.embed_centers(public), public)


def seeder(
    init: Any,
    given: Points,
    space: Space,
    random_state: Any,
    progress: Progress,
    fixed: Fixed = NONE_FIXED,
) -> seeding.Seeder:
    """Return the seeder for `init`. A function sees the `given` rows, or those being split."""
    if isinstance(init, str):
        return seeding.NamedSeeder(one_of("init", init, seeding.NAMES), space, progress, fixed)

    def seed(points: Points, k: int, rng: np.random.Generator) -> Floats:
        centers = init
        if callable(init):
            state = random_state
            if not isinstance(state, (np.random.Generator, np.random.RandomState)):
                state = np.random.RandomState(rng.integers(2**32))
            rows = given if points.index is None else given.take(points.index)
            # scikit-learn passes the state by name, so a function may take it only that way.
            if "random_state" in inspect.signature(init).parameters:
                centers = init(rows.stored(), k, random_state=state)
            else:
                centers = init(rows.stored(), k, state)
        return start(centers, k, given.d, space, fixed)

    return seed


def start(centers: Any, k: int, d: int, space: Space, fixed: Fixed) -> Floats:
    """Return k embedded centres from `init`'s, which may leave out the fixed ones."""
    m, centers = len(fixed.clusters), space.arrange(centers)
    if m and np.shape(centers)[:1] != (k,):
        centers = np.concatenate([fixed.public, as_centers(centers, (k - m, d), "init")])
    return fixed.pin(space.embed_centers(as_centers(centers, (k, d), "init").copy()))
