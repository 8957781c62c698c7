"""snpe-net-run's input lists."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from edgetensor.disk import read_lines
from edgetensor.errors import FileError

_NAME = re.compile(r"(?:^|\s)(\S+?)\s*:=\s*")


class Line(NamedTuple):
    number: int
    paths: dict[str, str]  # by input name


class InputList(NamedTuple):
    layers: list[str]  # from a first line that starts with #
    tensors: list[str]  # from one that starts with %
    lines: list[Line]


def read_input_list(path: str, input_names: Sequence[str]) -> InputList:
    found = InputList([], [], [])
    for number, text in enumerate(read_lines(path), 1):
        if text.startswith(("#", "%")) and not found.lines:
            (found.layers if text[0] == "#" else found.tensors).extend(text[1:].split())
        elif text:
            paths = _paths(text, input_names, f"{path}, line {number}")
            found.lines.append(Line(number, {name: _located(file, path) for name, file in paths.items()}))
    if not found.lines:
        raise FileError(f"{path} lists no inputs")
    return found


def _paths(text: str, input_names: Sequence[str], where: str) -> dict[str, str]:
    """A path may hold spaces wherever names, or a single input, make that unambiguous."""
    if ":=" in text:
        before, *parts = _NAME.split(text)
        names, paths = parts[::2], parts[1::2]
    else:
        before, names, paths = "", list(input_names), text.split() if len(input_names) > 1 else [text]
    if before or sorted(names) != sorted(input_names) or len(paths) != len(names) or not all(paths):
        raise FileError(
            f"{where}: expected {' '.join(f'{name}:=FILE' for name in input_names)}, not {text[:200]!r}"
        )
    return {name: path.strip().strip('"') for name, path in zip(names, paths, strict=True)}


def _located(file: str, list_path: str) -> str:
    """From the working folder, as snpe-net-run has it, or else from the list's own."""
    beside = os.path.join(os.path.dirname(list_path), file)
    return beside if not os.path.exists(file) and os.path.exists(beside) else file
