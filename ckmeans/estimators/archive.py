"""The file format of saved models: an uncompressed .npz of plain arrays, without pickle.

The member `ckmeans` is UTF-8 JSON: the format's version and the model. In it, anything but null,
a boolean, a number, a string or a list is an object whose one key names its kind.
"""

from __future__ import annotations

import dataclasses
import json
import math
import os
import struct
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from tokenize import TokenError
from typing import Any, BinaryIO, NoReturn

import numpy as np
from numpy.typing import NDArray

from ckmeans.atomic import atomic_write
from ckmeans.estimators.base import Estimator
from ckmeans.estimators.consistency import check, expect
from ckmeans.metrics import space_for

FORMAT_VERSION = 2
_HEADER = "ckmeans"
# What zipfile, NumPy's header parser, json and the decoding below raise on bad bytes.
DAMAGE = (
    *(zipfile.BadZipFile, struct.error, EOFError, OSError, RuntimeError, SyntaxError, TokenError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
)


class ArchiveError(ValueError):
    """A fault that already has its message."""


class Record(ABC):
    """A dataclass that a saved model may hold."""

    @abstractmethod
    def is_sound(self) -> bool:
        """Say whether fields read from a file could have come from a fit."""


def unsaved_init(*arguments: object) -> NoReturn:
    """Stands in for an `init` that was not saved, so that fitting again cannot silently differ."""
    raise ValueError("the function given as init was not saved: set it again with set_params")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to exactly this path, atomically, if it can be read back."""
    arrays: dict[str, NDArray[Any]] = {}
    classes: dict[str, type] = {}
    header = json.dumps(
        {"version": FORMAT_VERSION, "model": _Encoder(arrays, classes).encode(model)}
    )
    decoder = _Decoder(arrays.__getitem__, classes.__getitem__, getattr(model, "metric", None))
    try:
        check(decoder.decode(json.loads(header)["model"]))
    except DAMAGE as error:
        raise ValueError(f"this {type(model).__name__} cannot be saved: {error}") from None
    members = {_HEADER: np.frombuffer(header.encode(), np.uint8), **arrays}
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in members.items():
            # A ZipInfo has a fixed date, so that one model always gives the same bytes.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


@dataclasses.dataclass
class _Encoder:
    arrays: dict[str, NDArray[Any]]
    classes: dict[str, type]  # Those that it has met.

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        if isinstance(value, (list, tuple, set, frozenset, range)):
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping):
            return {"dict": {str(key): self.encode(item) for key, item in value.items()}}
        if isinstance(value, Record):
            return {"record": [self._class_of(value).__name__, self.encode(vars(value))]}
        if isinstance(value, Estimator):
            return {"estimator": self._estimator(value)}
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if array.dtype.kind in "OU" and array.ndim == 1:
            return {"names": [str(name) for name in array]}
        if array.dtype.kind not in "biuf":
            raise TypeError(f"a model that holds a {type(value).__name__} cannot be saved")
        name = f"array_{len(self.arrays)}"
        self.arrays[name] = array
        return {"array": name}

    def _class_of(self, value: object) -> Any:
        """A user's subclass is saved as the class that it extends."""
        kind = next(kind for kind in type(value).__mro__ if kind.__module__.startswith("ckmeans."))
        return self.classes.setdefault(kind.__name__, kind)

    def _estimator(self, model: Estimator) -> list[Any]:
        model._check_fitted()
        kind = self._class_of(model)
        parameters: dict[str, Any] = {}
        for name in sorted(kind._defaults()):
            value = getattr(model, name)
            if name == "metric" and not isinstance(value, str):
                parameters[name] = {"metric": getattr(value, "__name__", type(value).__name__)}
            elif name == "init" and (callable(value) or isinstance(value, Estimator)):
                parameters[name] = {"init": None}  # Else each refit would hold all those before.
            elif name == "random_state" and not isinstance(value, (int, np.integer)):
                parameters[name] = None  # A generator has moved on, and could not repeat the fit.
            elif name in ("init", "fixed_centers") and hasattr(model, "metric"):
                # A frame loses its names, so its columns go in the order that they stood for.
                parameters[name] = self.encode(space_for(model.metric).arrange(value))
            else:
                parameters[name] = self.encode(value)
        fitted = {name: value for name, value in vars(model).items() if _is_fitted_attribute(name)}
        return [kind.__name__, {"dict": parameters}, self.encode(fitted)]


def _is_fitted_attribute(name: str) -> bool:
    return name == "_error_sums_" or (name.endswith("_") and not name.startswith("_"))


def read(
    stream: BinaryIO, find_class: Callable[[int, str], type], metric: object
) -> tuple[Any, int]:
    """Return a model as it was stored, and the format's version. Bad bytes raise one of DAMAGE.

    `find_class` gives the class that a name stands for in a version.
    """
    start = stream.read(30 + len(_HEADER))
    is_ours = start.startswith(b"PK\x03\x04") and start.endswith(_HEADER.encode())
    if not start:
        raise ArchiveError("the file is empty, so it is damaged or was never a ckmeans model")
    if not is_ours and not zipfile.is_zipfile(stream):
        raise ArchiveError("the file is not a ckmeans model")
    size = stream.seek(0, os.SEEK_END)
    with zipfile.ZipFile(stream) as archive:
        if not is_ours and f"{_HEADER}.npy" not in archive.namelist():
            raise ArchiveError("the file is an archive of something else, not a ckmeans model")
        # Together with the check of each array's header, this bounds memory by the file's size.
        if sum(member.file_size for member in archive.infolist()) > size:
            raise ValueError("it claims to hold more bytes than it has, or was compressed")
        header = json.loads(_read_array(archive, _HEADER).tobytes())
        if header["version"] > FORMAT_VERSION:
            raise ArchiveError(
                f"the model has format version {header['version']}, from a newer ckmeans than "
                f"this one, which reads version {FORMAT_VERSION}: upgrade ckmeans"
            )
        version = header["version"]
        decoder = _Decoder(partial(_read_array, archive), partial(find_class, version), metric)
        return decoder.decode(header["model"]), version


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    entry = archive.getinfo(f"{name}.npy")
    if entry.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} was compressed")
    npy: Any = np.lib.format
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        n_bytes = math.prod(shape) * dtype.itemsize
        if dtype.kind not in "biuf" or member.tell() + n_bytes != entry.file_size:
            raise ValueError(f"{name} is not the array of numbers that it claims to be")
        member.seek(0)
        array: NDArray[Any] = npy.read_array(member, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


@dataclasses.dataclass
class _Decoder:
    read_array: Callable[[str], NDArray[Any]]
    find_class: Callable[[str], type]
    metric: object
    used_arrays: set[str] = dataclasses.field(default_factory=set)

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        match kind:
            case "array" if content not in self.used_arrays:
                self.used_arrays.add(content)
                return self.read_array(content)
            case "dict":
                return {key: self.decode(item) for key, item in content.items()}
            case "names":
                return np.array(content, dtype=object)
            case "record":
                record = self.find_class(content[0])(**self.decode(content[1]))
                expect(not isinstance(record, Record) or record.is_sound(), "columns")
                return record
            case "estimator":
                return self._estimator(content[0], *self.decode(content[1:]))
            case "init":
                return unsaved_init
            case "metric" if self.metric is not None:
                return self.metric
            case "metric":
                raise ArchiveError(
                    f"the model was fitted with the custom metric {content}, which a file cannot "
                    "hold: pass it again, as in ckmeans.load(path, metric=...)"
                )
        raise ValueError(f"unexpected entry {kind!r}")

    def _estimator(self, kind: str, parameters: dict[str, Any], fitted: dict[str, Any]) -> Any:
        if not all(map(_is_fitted_attribute, fitted)):
            raise ValueError("it sets attributes that a fit does not")
        model = self.find_class(kind)(**parameters)
        vars(model).update(fitted)
        return model
