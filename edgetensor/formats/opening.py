"""From a path or bytes to a model of a known format."""

import os
from collections.abc import Sequence

from edgetensor import limits
from edgetensor.disk import PathLike, read_bytes
from edgetensor.errors import FileError, InputError
from edgetensor.formats.file import Format, ModelFile
from edgetensor.formats.onnx import OnnxFormat
from edgetensor.formats.tflite import TFLiteFormat

ModelSource = PathLike | bytes | bytearray | memoryview | ModelFile


def open_model(source: ModelSource, other_formats: Sequence[Format] = ()) -> ModelFile:
    """Read a model and its weight files. The content decides the format, not the name."""
    if isinstance(source, ModelFile):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        data, name, folder = bytes(source), "the model", None
    elif isinstance(source, str | os.PathLike):
        data = read_bytes(source, limits.MODEL_BYTES)
        folder, name = os.path.split(os.fspath(source))
    else:
        raise InputError(f"a model is a path or bytes, not {type(source).__name__}")
    formats = (TFLiteFormat(), *other_formats, OnnxFormat())  # ONNX has no magic number, so it goes last
    format = next((format for format in formats if format.recognizes(data)), None)
    if format is None:
        raise FileError(f"{name} {_diagnose(data, name, formats)}")
    file = ModelFile(data, format, name)
    with file.reading():
        companions = format.companions(file)
    return ModelFile(data, format, name, {path: _read_companion(name, folder, path) for path in companions})


def _read_companion(model: str, folder: str | None, path: str) -> bytes:
    if folder is None:
        raise FileError(f"{model} keeps its weights in a separate file, so load it by path and not as bytes")
    if os.path.isabs(path) or os.path.normpath(path).split(os.sep)[0] == os.pardir:
        raise FileError(f"{model} names weights outside its own folder: {path!r}")
    try:
        return read_bytes(os.path.join(folder, path), limits.MODEL_BYTES)
    except FileError as error:
        raise FileError(f"{model} needs its weights beside it: {error}") from error


def _diagnose(data: bytes, name: str, formats: Sequence[Format]) -> str:
    head = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not data:
        return "is empty; download or copy it again"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the model; run: git lfs pull"
    if head.startswith((b"<!doctype html", b"<html")):
        return "is an HTML page, not the model; download it from the raw file's link"
    if name.lower().endswith(".dlc") or (head.startswith(b"pk") and b"dlc.metadata" in data):
        return "is an SNPE .dlc, which has no public format; load its source ONNX model with target='snpe'"
    return f"is damaged or is not a model in a known format ({', '.join(f.name for f in formats)})"
