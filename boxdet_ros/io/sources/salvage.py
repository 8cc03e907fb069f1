"""Read the whole records of an MCAP file whose recording was cut off, without changing or copying it."""

import io
import struct
from pathlib import Path
from typing import Any

_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # an opcode and a length
_DATA_END = 0x0F
_ENDING = _RECORD.pack(0x02, 20) + bytes(20) + _MAGIC  # a footer that says there is no index


def is_cut_off(path: Path) -> bool:
    """Whether a file is an MCAP file that lacks its end."""
    if path.suffix != ".mcap" or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(len(_MAGIC))
        file.seek(-len(start), io.SEEK_END)
        return start == _MAGIC and file.read() != _MAGIC


def _whole_length(path: Path) -> int:
    """Where the last whole data record ends. A power cut may leave zeros, which are no opcode."""
    end, size = len(_MAGIC), path.stat().st_size
    with path.open("rb") as file:
        while end + _RECORD.size <= size:
            file.seek(end)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            if not 0 < opcode < _DATA_END or end + _RECORD.size + length > size:
                break
            end += _RECORD.size + length
    return end


class _Mended(io.RawIOBase):
    """A file's whole records, then an ending."""

    def __init__(self, path: Path) -> None:
        self._length, self._file = _whole_length(path), path.open("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset + (0, self._file.tell(), self._length + len(_ENDING))[whence])

    def readinto(self, buffer: Any) -> int:
        left = self._length - self._file.tell()
        if left > 0:
            return self._file.readinto(memoryview(buffer)[:left]) or 0
        part = _ENDING[-left : len(buffer) - left]
        buffer[: len(part)] = part
        self._file.seek(len(part), io.SEEK_CUR)
        return len(part)

    def close(self) -> None:
        self._file.close()
        super().close()


class Salvaged:
    """Stands in for the path of a cut-off file."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._path, name)

    def open(self, _mode: str) -> io.BufferedIOBase:
        """The mended file, for reading."""
        return io.BufferedReader(_Mended(self._path))
