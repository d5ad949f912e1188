"""A forest's file: an uncompressed ZIP archive of one JSON document and some arrays of numbers."""

import io
import zipfile
from typing import BinaryIO

import numpy as np

from .typed_values import damaged

ARCHIVE_START = b"PK\x03\x04"
_DOCUMENT = "fasttree.json"
_TYPES = "u1", "u2", "u4", "f4", "f8"  # An array's name ends with one. Its bytes are little-endian.


def write_archive(file: BinaryIO, document: bytes, arrays: dict[str, np.ndarray]) -> None:
    """Every entry has the same date, so that the same forest gives the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for name, array in arrays.items():
            cells = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).view(np.uint8)
            archive.writestr(zipfile.ZipInfo(f"{name}.{array.dtype.str[1:]}"), cells.data)


def read_archive(data: bytes, name: str) -> tuple[bytes, dict[str, np.ndarray]]:
    """The document, which is empty if the archive is of something else, and the arrays."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            if _DOCUMENT not in entries:
                return b"", {}
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
                raise zipfile.BadZipFile("it is compressed, and so could be of any size")
            if sum(max(entry.file_size, entry.compress_size) for entry in entries.values()) > len(data):
                raise zipfile.BadZipFile("its entries are larger than the file")
            contents = {key: archive.read(entry) for key, entry in entries.items()}
    except (zipfile.BadZipFile, EOFError, OverflowError, RuntimeError, ValueError) as error:
        raise damaged(f"{name} is cut short or is not a sound archive ({error})") from None
    document = contents.pop(_DOCUMENT)
    return document, {key.rpartition(".")[0]: _read_array(key, cells) for key, cells in contents.items()}


def _read_array(key: str, cells: bytes) -> np.ndarray:
    kind = key.rpartition(".")[2]
    if kind not in _TYPES or len(cells) % np.dtype(kind).itemsize:
        raise damaged(f"the entry {key[:80]!r} is not an array of one of the types {', '.join(_TYPES)}")
    return np.frombuffer(cells, f"<{kind}").astype(kind, copy=False)
