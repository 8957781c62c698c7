"""Normalization and labels from a TFLite model's embedded metadata."""

import io
from collections.abc import Sequence

from edgetensor import limits
from edgetensor.formats.tflite import schema
from edgetensor.formats.tflite.flatbuffer import Table
from edgetensor.tensor.info import TensorInfo

_SUBGRAPHS = 3
_INPUTS, _OUTPUTS = 2, 3
_PROCESS_UNITS, _FILES = 4, 6
_UNIT_KIND, _UNIT_OPTIONS, _NORMALIZATION, _MEAN, _STD = 0, 1, 1, 0, 1
_FILE_NAME, _FILE_KIND, _AXIS_LABELS, _VALUE_LABELS = 0, 2, 2, 3


class Metadata:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._subgraph: Table | None = None
        model = Table(data)
        for entry in model.tables(schema.Model.METADATA):
            if entry.string(schema.NamedIndex.NAME) == "TFLITE_METADATA":
                buffer = model.tables(schema.Model.BUFFERS)[entry.scalar(schema.NamedIndex.INDEX, "I")]
                if content := buffer.array(schema.Buffer.DATA, "u1").tobytes():
                    self._subgraph = next(iter(Table(content).tables(_SUBGRAPHS)), None)

    def describe(
        self, inputs: list[TensorInfo], outputs: list[TensorInfo]
    ) -> tuple[list[TensorInfo], list[TensorInfo]]:
        """The same tensors, with what the metadata says of them. It lists them by position."""
        normalized = [_normalized(info, entry) for info, entry in self._paired(inputs, _INPUTS)]
        labelled = [
            info.replace(labels=self._labels(entry)) for info, entry in self._paired(outputs, _OUTPUTS)
        ]
        return normalized or inputs, labelled or outputs

    def _paired(self, infos: list[TensorInfo], field: int) -> list[tuple[TensorInfo, Table]]:
        entries = self._subgraph.tables(field) if self._subgraph else []
        return list(zip(infos, entries, strict=True)) if len(entries) == len(infos) else []

    def _labels(self, entry: Table) -> Sequence[str]:
        files = [
            f for f in entry.tables(_FILES) if f.scalar(_FILE_KIND, "b") in (_AXIS_LABELS, _VALUE_LABELS)
        ]
        if not files:
            return ()
        import zipfile
        import zlib

        try:
            with zipfile.ZipFile(io.BytesIO(self._data)) as archive:  # appended to the model
                member = archive.getinfo(files[0].string(_FILE_NAME))
                limits.check("the size of its labels", member.file_size, limits.TEXT_BYTES)
                text = archive.read(member).decode("utf-8-sig")
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError):
            return ()  # vendors' compilers keep the metadata and drop the archive
        return [line.strip() for line in text.rstrip().split("\n")]


def _normalized(info: TensorInfo, entry: Table) -> TensorInfo:
    for unit in entry.tables(_PROCESS_UNITS):
        if unit.scalar(_UNIT_KIND, "B") == _NORMALIZATION and (options := unit.table(_UNIT_OPTIONS)):
            mean, std = (options.array(field, "<f4").tolist() for field in (_MEAN, _STD))
            return info.replace(normalization=(mean, std)) if mean and std else info
    return info
