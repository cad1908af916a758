"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block has succeeded."""
    check_writable(path)
    if (descriptor := _open_descriptor(path)) is not None:
        import tempfile

        # Opening it anew would erase a log that the shell opened for appending.
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            sys.stdout.flush()
            with open(descriptor, "wb", closefd=False) as stream:
                shutil.copyfileobj(spool, stream)
        return
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device must be written to, never replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a read-only file, which renaming another over it would replace all the same."""
    if not os.path.isfile(path) or _open_descriptor(path) is not None:
        return
    if not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "the file is read-only", os.fspath(path))


def _open_descriptor(path: str | os.PathLike[str]) -> int | None:
    """The descriptor that `path` stands for, as /dev/stdout and /dev/fd/3 do."""
    if named := re.fullmatch("/(?:dev|proc/self)/fd/([0-9]+)", os.path.abspath(path)):
        return int(named[1]) if os.path.exists(path) else None
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.stat(path)
            if status.st_ino and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None
