"""Label files, as people save them."""

import re
from collections.abc import Sequence

from edgetensor.disk import read_lines
from edgetensor.errors import FileError

_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[:,;]\s*|\s+)(\S.*)")


def read_labels(path: str, class_counts: Sequence[int]) -> tuple[int, list[str]]:
    """The class count that the file fits, and a name for each class.

    A file that fits none is refused: one line too many would shift every name.
    """
    lines = read_lines(path)
    while lines and not lines[-1]:
        lines.pop()
    filled = list(filter(None, lines))
    readings = [filled, lines]  # blank lines are strays, or else classes with no name
    matches = [match for line in filled if (match := _NUMBERED.fullmatch(line))]
    numbered = {int(match[1]): match[2] for match in matches}
    if len(numbered) == len(filled) and 0 in numbered and max(numbered) <= max(class_counts, default=0):
        readings = [[numbered.get(index, "") for index in range(max(numbered) + 1)]]
    readings += [names[1:] for names in readings if names and names[0].lower().strip("_") == "background"]
    for names in readings:
        if len(names) in class_counts:
            return len(names), names
    raise FileError(
        f"{path} has {len(filled)} labels, but the model's outputs have {list(class_counts)} classes"
    )
