"""What a caller can say about a file when its contents leave a doubt."""

from __future__ import annotations

import codecs
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the file's contents."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    n_threads: int | None = None  # With 1, no reader starts a thread.

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(
                f"delimiter must be one character, not a quote or line end: got {self.delimiter!r}"
            )
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {self.encoding!r}") from None


def as_names(names: object) -> tuple[str, ...]:
    """One name, several or None as a tuple of strings."""
    if names is None:
        return ()
    if isinstance(names, (str, int, float)):
        return (str(names),)
    return tuple(map(str, names))  # type: ignore[call-overload]
