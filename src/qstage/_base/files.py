"""Writes files and folders completely or not at all. An error names the path and the cause."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from .errors import ValidationError
from .values import Array

_DRAFT_PREFIX = ".qstage-"


@contextmanager
def _draft_folder(parent: Path, destination: Path) -> Iterator[Path]:
    """Yields a hidden folder in `parent`, and removes it afterwards.

    An OSError becomes a ValidationError that names `destination`.
    """
    try:
        with TemporaryDirectory(dir=parent, prefix=_DRAFT_PREFIX) as hidden:
            yield Path(hidden)
    except OSError as error:
        raise ValidationError(f"{destination}: it could not be written: {error.strerror or error}") from None


@contextmanager
def replaced_file(path: Path) -> Iterator[BinaryIO]:
    """Yields an open file, which replaces `path` after all its contents are on the disk."""
    target = path.resolve()
    with _draft_folder(target.parent, path) as hidden:
        draft = hidden / "draft"
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _check_new_or_empty(folder: Path) -> None:
    must = "it must be a new folder, or an empty one"
    if folder.exists() and not folder.is_dir():
        raise ValidationError(f"{folder}: it is a file; {must}")
    for path in folder.iterdir() if folder.exists() else ():
        if not path.name.startswith(_DRAFT_PREFIX):  # a process that was killed leaves its draft behind
            raise ValidationError(f"{folder}: it holds {path.name}; {must}")


def _move_contents(source: Path, target: Path) -> None:
    """Moves all entries of `source` into `target`, or none of them if a move fails.

    Folders move first, so that a manifest appears after the files that it lists.
    """
    names = [path.name for path in sorted(source.iterdir(), key=lambda path: (path.is_file(), path.name))]
    try:
        for name in names:
            (source / name).rename(target / name)
    except BaseException:
        for name in names:
            if not (source / name).exists():
                (target / name).rename(source / name)
        raise


@contextmanager
def filled_folder(folder: Path) -> Iterator[Path]:
    """Yields a temporary folder, and then moves its contents into `folder`, which must be new or empty.

    An existing folder is filled and not replaced, because it may be a mount point or a shell's working directory.
    """
    _check_new_or_empty(folder)
    target = folder.resolve()
    nearest = next(path for path in (target, *target.parents) if path.exists())
    with _draft_folder(nearest, folder) as hidden:
        draft = hidden / target.relative_to(nearest)
        draft.mkdir(parents=True, exist_ok=True)
        yield draft
        _move_contents(hidden, nearest)


def write_npy(file: BinaryIO, array: Array) -> None:
    """Writes the same bytes as `np.save`, which does not report a failure of its last write to a real file."""
    array = np.require(array, requirements="C")
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).data)
