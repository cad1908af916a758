"""Named data sets, built on first use and cached outside the repository.

``python -m benchmarks.workloads`` builds them all. ``CKMEANS_BENCHMARK_CACHE`` moves the cache.
"""

import itertools
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks import sources

FLIGHT_COLUMNS = (
    "month day dep_time sched_dep_time arr_time sched_arr_time "
    "dep_delay arr_delay air_time distance"
)
WEATHER_COLUMNS = "month hour temp dewp humid wind_dir precip visib"


def cached(file: str, write: Callable[[Path], None]) -> Path:
    """Return the path of a file in the cache, first having ``write`` make it if it is absent."""
    default = Path.home() / ".cache" / "ckmeans-benchmarks"
    path = Path(os.environ.get("CKMEANS_BENCHMARK_CACHE", default)) / file
    if not path.exists():
        print(f"Building {file} ...", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"unfinished-{os.getpid()}-{file}")
        write(unfinished)
        unfinished.replace(path)
    return path


def sample_rows(rows: np.ndarray, count: int) -> np.ndarray:
    """Return a fixed random choice of rows, in their original order."""
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


def noise(n: int, d: int, dtype: str = "float32") -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n, d), dtype=np.dtype(dtype))


def blobs(n: int, d: int, groups: int, dtype: str = "float32") -> np.ndarray:
    """Return unit Gaussians around random centres, which spread three times as widely."""
    rng = np.random.default_rng(1)
    centers = 3 * rng.standard_normal((groups, d), dtype=np.dtype(dtype))
    return noise(n, d, dtype) + centers[rng.integers(groups, size=n)]


def _pixels(picture: str) -> np.ndarray:
    return sources.image(picture).reshape(-1, 3)


def _patches(picture: str, shape: tuple[int, ...], count: int) -> np.ndarray:
    windows = sliding_window_view(sources.image(picture), shape)
    return sample_rows(windows.reshape(-1, np.prod(shape)), count).astype(np.float32)


def _nouns(count: int) -> list[str]:
    return list(sample_rows(np.array(sources.wordnet_definitions("noun"), dtype=object), count))


def _shuffled(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]


def _sift() -> np.ndarray:
    pictures = "astronaut brick camera chelsea coffee coins grass gravel hubble_deep_field moon"
    pictures += " immunohistochemistry rocket"
    shapes = [(3, 0), (4, 40), (6, 80)]
    rows = np.concatenate([sources.dense_sift(name, shapes, 3) for name in pictures.split()])
    return _shuffled(rows, 1_000_000)


def _fashion_scores() -> np.ndarray:
    centered = load("fashion") - load("fashion").mean(axis=0, dtype=float)
    _, axes = np.linalg.eigh(centered.T @ centered)
    return centered @ axes[:, :-51:-1]


def _shifted_fashion() -> np.ndarray:
    """Return sixteen copies of each picture, each moved by a different few pixels."""
    pictures = sources.fashion_images().reshape(-1, 28, 28).astype(np.float16)
    shifts = itertools.product(range(-1, 3), repeat=2)
    return np.concatenate([np.roll(pictures, by, axis=(1, 2)) for by in shifts]).reshape(-1, 784)


def _tfidf() -> Any:
    text = sources.pypi_module("sklearn.feature_extraction.text", "scikit-learn")
    definitions = sources.wordnet_definitions("noun", "verb", "adj", "adv")
    return text.TfidfVectorizer(min_df=2, stop_words="english").fit_transform(definitions)


def _hashed_text() -> Any:
    """Return 6,000 documents of 12 neighbouring definitions, as words hashed into 2²⁰ columns."""
    text = sources.pypi_module("sklearn.feature_extraction.text", "scikit-learn")
    nouns = sources.wordnet_definitions("noun")
    documents = [" ".join(nouns[start : start + 12]) for start in range(0, 72_000, 12)]
    return text.HashingVectorizer(stop_words="english").transform(documents)


BUILDERS: dict[str, Callable[[], Any]] = {
    # The headline workloads.
    "glosses": lambda: sources.embed(_nouns(40_000)),
    "photo": lambda: _pixels("retina").astype(np.float32),
    "cities": lambda: sources.city_columns("latitude", "longitude"),
    "flights": lambda: sources.nyc_columns("flights.csv.zip", FLIGHT_COLUMNS),
    "fashion": lambda: sources.fashion_images().astype(np.float32),
    # For thousands of clusters.
    "tokens": lambda: _shuffled(sources.embed_tokens(_nouns(32_000)), 400_000),
    "sift": _sift,
    "sentences": lambda: sources.embed(sources.wordnet_definitions("noun", "verb", "adj", "adv")),
    "large_patches": lambda: _patches("astronaut", (8, 8, 3), 250_000),
    # Other kinds of data.
    "patches": lambda: _patches("camera", (8, 8), 100_000),
    "color_patches": lambda: _patches("coffee", (3, 3, 3), 200_000),
    "pca_scores": _fashion_scores,
    "weather": lambda: sample_rows(sources.nyc_columns("weather.csv", WEATHER_COLUMNS), 25_000),
    "towns": lambda: sample_rows(
        np.column_stack([load("cities") / 30, np.log10(load("populations") + 1)]), 25_000
    ),
    "noise4": partial(noise, 200_000, 4, "float64"),
    "noise32": partial(noise, 100_000, 32),
    "noise256": partial(noise, 20_000, 256),
    "digits": lambda: sources.pypi_module("sklearn.datasets", "scikit-learn").load_digits().data,
    "grass": lambda: _patches("grass", (5, 5), 150_000),
    "galaxies": lambda: _pixels("hubble_deep_field").astype(np.float64),
    "thumbnails": lambda: load("fashion").reshape(-1, 14, 2, 14, 2).mean((2, 4)).reshape(-1, 196),
    "verbs": lambda: sources.embed(sources.wordnet_definitions("verb")),
    "delays": lambda: sources.nyc_columns("flights.csv.zip", "dep_delay arr_delay air_time hour"),
    "skewed": lambda: np.exp(noise(300_000, 12, "float64")),
    "uniform": lambda: np.random.default_rng(0).random((50_000, 100), np.float32),
    # Data held out from tuning.
    "planes": lambda: sources.nyc_columns("planes.csv", "year engines seats"),
    "gravel": lambda: _patches("gravel", (6, 6), 120_000),
    "stains": lambda: _pixels("immunohistochemistry").astype(np.float32),
    "edges": lambda: np.diff(load("fashion").reshape(-1, 28, 28)[:, 2::2, 4:24]).reshape(
        60_000, -1
    ),
    "adjectives": lambda: sources.embed(sources.wordnet_definitions("adj")),
    "routes": lambda: sources.nyc_columns(
        "flights.csv.zip", "month day dep_time air_time distance"
    ),
    "heavy_tails": lambda: np.random.default_rng(2).standard_t(4, (250_000, 16)),
    "simplex": lambda: np.random.default_rng(2).dirichlet(np.full(80, 0.3), 60_000).astype("f4"),
    # Inputs for particular interfaces.
    "populations": lambda: sources.city_columns("population").ravel(),
    "iris": lambda: sources.pypi_module("sklearn.datasets", "scikit-learn").load_iris().data,
    "astronaut_bytes": lambda: _pixels("astronaut"),
    "patches768": lambda: _patches("rocket", (16, 16, 3), 10_000).astype(np.float64),
    "patches1536": lambda: _patches("chelsea", (16, 32, 3), 10_000),
    "shifted_fashion": _shifted_fashion,
    "tfidf": _tfidf,
    "hashed": _hashed_text,
}
SPARSE = {"tfidf", "hashed"}


def cached_file(name: str) -> Path:
    """Return the workload's file, building it if need be."""
    if name not in BUILDERS:
        raise ValueError(f"No workload is named {name!r}. Choose from {', '.join(BUILDERS)}.")
    build = BUILDERS[name]
    if name in SPARSE:
        save_sparse = sources.pypi_module("scipy.sparse").save_npz
        return cached(f"{name}.npz", lambda path: save_sparse(path, build(), compressed=False))
    return cached(f"{name}.npy", lambda path: np.save(path, np.ascontiguousarray(build())))


def load(name: str) -> Any:
    """Return a workload: a C-ordered array, or a CSR matrix for the names in ``SPARSE``."""
    path = cached_file(name)
    return sources.pypi_module("scipy.sparse").load_npz(path) if name in SPARSE else np.load(path)


if __name__ == "__main__":
    for workload in sys.argv[1:] or BUILDERS:
        data = load(workload)
        print(workload, data.shape, data.dtype, flush=True)
