"""Reading a saved model of any kind."""

from __future__ import annotations

import importlib
import os
from types import SimpleNamespace
from typing import Any

from ckmeans.estimators import archive
from ckmeans.estimators.consistency import check

# The only classes that a file can ask for. Each is imported when a file does.
_MODULE_OF_CLASS = {
    "KMeans": "estimators.kmeans",
    "BalancedKMeans": "estimators.balanced",
    "BisectingKMeans": "estimators.bisecting",
    "MiniBatchKMeans": "estimators.minibatch",
    "Segmenter": "segment.segmenter",
    "CategoryFeature": "segment.answers",
    "DateFeature": "segment.dates",
    "Decision": "segment.selection",
    "Encoding": "segment.encoding",
    "NumberFeature": "segment.numbers",
    "OptionsFeature": "segment.options",
    "Profile": "segment.profile",
    "ScaleFeature": "segment.answers",
}
# These had other fields in format 1, and are read as plain ones for `migrate`.
_FORMAT_1_RECORDS = ("NumberFeature", "TextFeature")


def _find_class(version: int, name: str) -> Any:
    if version == 1 and name in _FORMAT_1_RECORDS:
        return SimpleNamespace
    return getattr(importlib.import_module(f"ckmeans.{_MODULE_OF_CLASS[name]}"), name)


def load(path: str | os.PathLike[str], metric: object = None) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    A custom metric is not stored, and must be passed again. A damaged, foreign or newer file
    raises a ValueError that says which it is.
    """
    name = os.fspath(path)
    with open(path, "rb") as stream:
        try:
            model, version = archive.read(stream, _find_class, metric)
            if version == 1 and type(model).__name__ == "Segmenter":
                from ckmeans.segment.format1 import migrate

                migrate(model)
            check(model)
        except archive.ArchiveError as error:
            raise ValueError(f"{name}: {error}") from None
        except archive.DAMAGE as error:
            raise ValueError(f"{name}: the model file is damaged ({error})") from None
    fitted_with = getattr(model, "metric", "euclidean")
    if metric is not None and metric != fitted_with:
        raise ValueError(f"{name}: the model uses the metric {fitted_with!r}, so pass no other")
    return model
