"""Writing files atomically, and reading the text files that people type."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from edgetensor import limits
from edgetensor.errors import FileError, file_errors

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` whole, or not at all.

    With `durable`, a file that is replaced survives a power cut in its old or its new form.
    """
    with file_errors(f"write {path}"):
        old = os.stat(path) if os.path.exists(path) else None
        if old and not stat.S_ISREG(old.st_mode):  # renaming would destroy a pipe or a device
            with open(path, "wb") as stream:
                yield stream
            return
        target = os.path.realpath(path) if os.path.islink(path) else path
        partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
        try:
            with open(partial, "xb") as stream:
                if old:
                    os.chmod(partial, stat.S_IMODE(old.st_mode))
                yield stream
                if old and durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            os.replace(partial, target)
        except BaseException:
            with suppress(OSError):
                os.unlink(partial)
            raise


def read_bytes(path: PathLike, limit: int) -> bytes:
    with file_errors(f"read {path}"), open(path, "rb") as stream:
        limits.check(f"the size of {path}", os.fstat(stream.fileno()).st_size, limit)
        return stream.read()


def read_text(path: PathLike) -> str:
    """UTF-8, with or without a byte order mark, and with any line ending turned into a newline."""
    data = read_bytes(path, limits.TEXT_BYTES)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    if "\0" in text:
        raise FileError(f"{path} holds NUL characters, as UTF-16 and binary files do; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: PathLike) -> list[str]:
    """Every line, without the spaces around it."""
    text = read_text(path)
    limits.check(f"the number of lines in {path}", text.count("\n"), limits.LIST_LINES)
    return [line.strip() for line in text.split("\n")]


def read_toml(path: PathLike) -> dict[str, Any]:
    import tomllib

    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path} is not valid TOML: {error}") from error
