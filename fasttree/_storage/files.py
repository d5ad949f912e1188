"""A saved model's file: strict JSON, or for a forest an archive of JSON and arrays, replaced in one step."""

import json
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

from .._forest.forest_model import Forest
from .._model.model import Model
from .archives import ARCHIVE_START, read_archive, write_archive
from .estimators import ESTIMATORS
from .migrations import VERSION, migrate, migrate_parameters
from .parameters import dump_value, load_value
from .state import dump_model, load_model
from .typed_values import damaged, read_choice, read_object, require

_FORMAT = "fasttree"
_BATCH = 2**16  # At most this many cells are converted to Python objects at once.
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def write_file(
    path: str | os.PathLike[str], estimator: str, parameters: dict[str, Any], model: Model | Forest
) -> None:
    document: dict[str, Any] = {
        "format": _FORMAT,
        "version": VERSION,
        "estimator": estimator,
        "parameters": {name: dump_value(value) for name, value in parameters.items()},
        "model": dump_model(model),
    }
    with _replacing(Path(path)) as file:
        if isinstance(model, Forest):
            arrays = document["model"].pop("arrays")
            write_archive(file, b"".join(_json_bytes(document)), arrays)
        else:
            file.writelines(_json_bytes(document))


def read_file(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any], Model | Forest]:
    """The estimator's name, its parameters and its model."""
    name, data = repr(os.fspath(path)), Path(path).read_bytes()
    data, arrays = read_archive(data, name) if data.startswith(ARCHIVE_START) else (data, None)
    try:
        document = json.loads(data, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        if data[:64].lstrip().startswith(b"{") and f'"{_FORMAT}"'.encode() in data[:64]:
            raise damaged(f"{name} is cut short or is not strict JSON ({error})") from None
        document = None
    if type(document) is not dict or document.get("format") != _FORMAT:
        raise ValueError(f"{name} is not a saved fasttree model. Give a file that `save` wrote.")
    document = migrate(document)
    read_object(document, "the file", ("format", "version", "estimator", "parameters", "model"))
    estimator, stored = read_choice(document, "estimator", tuple(ESTIMATORS)), document["parameters"]
    require(type(stored) is dict, "parameters", stored, "an object")
    parameters = {key: load_value(value, f"the parameter {key!r}") for key, value in stored.items()}
    state = document["model"]
    if arrays is not None and type(state) is dict:
        state = state | {"arrays": arrays}
    return estimator, migrate_parameters(parameters), load_model(state, ESTIMATORS[estimator])


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{str(path)!r} is not a regular file. Give the path of a file to write.")
    target = Path(os.path.realpath(path))  # A symbolic link keeps pointing at the model.
    temporary = target.with_name(f".fasttree-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                _copy_access(target.stat(), temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # Name the user's path.
    finally:
        if temporary.exists():
            temporary.unlink()


def _copy_access(old: os.stat_result, temporary: Path) -> None:
    """Give the new file the old file's mode, and its group and owner as far as this process may."""
    temporary.chmod(stat.S_IMODE(old.st_mode))
    if sys.platform != "win32":
        # One at a time, since any member of a group may set it, but only root may set the owner.
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):
                os.chown(temporary, owner, group, follow_symlinks=False)


def _json_bytes(document: dict[str, Any]) -> Iterator[bytes]:
    yield from (chunk.encode("ascii") for chunk in _json_chunks(document, "\n"))
    yield b"\n"


def _json_chunks(value: Any, newline: str) -> Iterator[str]:
    """JSON with a line for each key, three levels deep. `newline` carries the current indentation."""
    if isinstance(value, np.ndarray):
        yield "["
        for start in range(0, len(value), _BATCH):
            yield "," * (start > 0) + _encode(_cells(value[start : start + _BATCH]))[1:-1]
        yield "]"
    elif isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        for position, column in enumerate(value):
            yield "," if position else "["
            yield from _json_chunks(column, newline)
        yield "]"
    elif isinstance(value, dict) and value and len(newline) <= 3:
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}{newline} {_encode(key)}: "
            yield from _json_chunks(item, newline + " ")
        yield newline + "}"
    else:
        yield _encode(value)


def _cells(array: np.ndarray) -> list[Any]:
    if array.dtype.kind != "f":
        return array.tolist()
    cells = array.astype(object)
    # Whole numbers, which most weights are, take far less time to write and read as integers.
    whole = (np.trunc(array) == array) & (array < 2**53) & ~np.signbit(array)
    cells[whole] = array[whole].astype(np.int64)
    cells[np.isnan(array)], cells[array == np.inf], cells[array == -np.inf] = None, "inf", "-inf"
    return cells.tolist()
