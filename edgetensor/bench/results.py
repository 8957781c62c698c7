"""Benchmark results, and their files."""

import csv
import io
import json
import math
from dataclasses import asdict, dataclass, field, fields
from types import UnionType
from typing import Any, Self, get_args, get_origin

from edgetensor.disk import PathLike, atomic_write, read_text
from edgetensor.errors import FileError

FORMAT, VERSION = "edgetensor-bench", 1


@dataclass(frozen=True)
class Row:
    """One model on one target with one thread count. A row that failed has a `problem` and no figures."""

    model: str
    target: str
    threads: int
    problem: str | None = None
    emulated: bool = False
    sha256: str = ""
    inputs: str = ""  # their types and shapes, as measured
    options: dict[str, Any] = field(default_factory=dict)
    rank: int | None = None  # by p50, among a model's rows on real hardware
    cold_load_ms: float | None = None
    cached_load_ms: float | None = None
    first_call_ms: float | None = None
    calls: int | None = None
    p50_ms: float | None = None
    p90_ms: float | None = None
    p99_ms: float | None = None
    spread: float | None = None  # the interquartile range over the median
    conversion_ms: float | None = None
    inference_ms: float | None = None
    calls_per_second: float | None = None
    cpu_ms_per_call: float | None = None
    peak_memory_mb: float | None = None
    accelerated: float | None = None
    on_cpu: list[str] = field(default_factory=list)
    verification: str = ""
    snr_db: float | None = None  # the worst output's median, at most 200
    top1_agreement: float | None = None
    accuracy: float | None = None
    rate_hz: float | None = None
    missed_deadlines: int | None = None
    cpu_load: float | None = None  # 1.0 is one core
    profile: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Results:
    device: dict[str, Any]
    rows: list[Row]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1, allow_nan=False)

    def to_csv(self) -> str:
        columns = [column.name for column in fields(Row) if column.name != "profile"]
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(["device", *columns])
        for row in self.rows:
            writer.writerow(
                map(_cell, [self.device.get("name"), *(getattr(row, column) for column in columns)])
            )
        return text.getvalue()

    def save(self, path: PathLike) -> None:
        """As CSV if the path ends in .csv, and otherwise as JSON."""
        text = self.to_csv() if str(path).lower().endswith(".csv") else self.to_json() + "\n"
        with atomic_write(path) as stream:
            stream.write(text.encode(errors="backslashreplace"))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        text = read_text(path)
        try:
            data = json.loads(text)
            if data["format"] != FORMAT:
                raise ValueError(f"its format is {data['format']!r}")
            if data["version"] > VERSION:
                raise FileError(
                    f"{path} is in results version {data['version']}; upgrade edgetensor to read it"
                )
            return cls(dict(data["device"]), [_checked(Row(**row)) for row in data["rows"]])
        except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
            raise FileError(f"{path} is not a JSON file from `edgetensor bench`: {error!r}") from error


def _checked(row: Row) -> Row:
    for column in fields(Row):
        value, kinds = getattr(row, column.name), column.type
        allowed: Any = get_args(kinds) if isinstance(kinds, UnionType) else (get_origin(kinds) or kinds,)
        if not isinstance(value, (*allowed, int) if float in allowed else allowed):
            raise ValueError(f"{column.name} is {value!r}")
        if isinstance(value, int | float) and not math.isfinite(value):
            raise ValueError(f"{column.name} is {value!r}")
    return row


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False) if value else ""
    if isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    ):
        return "'" + value  # or a spreadsheet would run it as a formula
    return value
