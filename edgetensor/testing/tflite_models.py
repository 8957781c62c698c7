"""Building small TFLite models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgetensor.errors import require
from edgetensor.formats.tflite import schema
from edgetensor.tensor.info import Role, TensorInfo
from edgetensor.tensor.tensor import Tensor

Fields = Mapping[int, Any]
_OPTIONS_KIND, _OPTIONS, _VERSION = 3, 4, 0
_RNN_OPTIONS, _ADD_OPTIONS = 7, 11


def flatbuffer(root: Fields, identifier: bytes) -> bytes:
    """A table is a dict by field number, of NumPy scalars, arrays, text, tables and lists of tables."""
    builder = require("flatbuffers", "flatbuffers", "building a TFLite model").Builder()

    def build(value: Any) -> Any:
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            builder.Prep(16, value.nbytes)
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            items = [build(item) for item in value]
            builder.StartVector(4, len(items), 4)
            for item in reversed(items):
                builder.PrependUOffsetTRelative(item)
            return builder.EndVector()
        offsets = {field: build(item) for field, item in value.items() if not isinstance(item, np.generic)}
        builder.StartObject(max(value, default=-1) + 1)
        for field, item in value.items():
            kind = "UOffsetTRelative" if field in offsets else item.dtype.name.capitalize()
            getattr(builder, f"Prepend{kind}Slot")(
                field, offsets[field] if field in offsets else item.item(), 0
            )
        return builder.EndObject()

    builder.Finish(build(root), identifier)
    return bytes(builder.Output())


class TFLiteBuilder:
    def __init__(self) -> None:
        self._tensors: list[Fields] = []
        self._buffers: list[Fields] = [{}]
        self._codes: list[Fields] = []
        self._operators: list[Fields] = []

    def tensor(self, source: TensorInfo | Tensor) -> int:
        """Add an activation from its description, or a constant. Returns its index."""
        info, fields = source.info if isinstance(source, Tensor) else source, schema.Tensor
        table = {
            fields.NAME: info.name or f"tensor_{len(self._tensors)}",
            fields.TYPE: np.int8(list(schema.TYPES.values()).index(info.dtype.name)),
            fields.SHAPE: np.array([1 if n is None else n for n in info.shape], np.int32),
            fields.SHAPE_SIGNATURE: np.array([-1 if n is None else n for n in info.shape], np.int32),
            fields.IS_VARIABLE: np.bool_(Role.VARIABLE in info.roles),
        }
        if isinstance(source, Tensor):
            table[fields.BUFFER] = self._buffer(source.tobytes())
        if encoding := info.quantization:
            table[fields.QUANTIZATION] = {
                schema.Quantization.SCALE: np.array(encoding.scale, np.float32, ndmin=1),
                schema.Quantization.ZERO_POINT: np.array(encoding.zero_point, np.int64, ndmin=1),
                schema.Quantization.AXIS: np.int32(encoding.axis or 0),
            }
        self._tensors.append(table)
        return len(self._tensors) - 1

    def operator(
        self,
        name: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        options: tuple[int, Fields] | None = None,
    ) -> None:
        """`options` is the number of their table in the schema's BuiltinOptions, and its fields."""
        builtin = list(schema.OPERATORS.values())
        number, fields = builtin.index(name if name in builtin else "CUSTOM"), schema.OperatorCode
        code = {fields.OLD_BUILTIN: np.int8(min(number, 127)), fields.BUILTIN: np.int32(number)}
        self._codes.append(code if name in builtin else code | {fields.CUSTOM: name})
        self._operators.append(
            {
                schema.Operator.CODE_INDEX: np.uint32(len(self._codes) - 1),
                schema.Operator.INPUTS: np.array(inputs, np.int32),
                schema.Operator.OUTPUTS: np.array(outputs, np.int32),
                **({_OPTIONS_KIND: np.uint8(options[0]), _OPTIONS: options[1]} if options else {}),
            }
        )

    def finish(
        self, inputs: Sequence[int], outputs: Sequence[int], metadata: Mapping[str, bytes] | None = None
    ) -> bytes:
        subgraph = {
            schema.Subgraph.TENSORS: self._tensors,
            schema.Subgraph.INPUTS: np.array(inputs, np.int32),
            schema.Subgraph.OUTPUTS: np.array(outputs, np.int32),
            schema.Subgraph.OPERATORS: self._operators,
        }
        named = schema.NamedIndex
        entries = [
            {named.NAME: name, named.INDEX: self._buffer(data)} for name, data in (metadata or {}).items()
        ]
        model = {
            _VERSION: np.uint32(3),
            schema.Model.OPERATOR_CODES: self._codes,
            schema.Model.SUBGRAPHS: [subgraph],
            schema.Model.BUFFERS: self._buffers,
            schema.Model.METADATA: entries,
        }
        return flatbuffer(model, b"TFL3")

    def _buffer(self, data: bytes) -> np.uint32:
        self._buffers.append({schema.Buffer.DATA: np.frombuffer(data, np.uint8)})
        return np.uint32(len(self._buffers) - 1)


def transposing(info: TensorInfo) -> bytes:
    builder = TFLiteBuilder()
    x, y = builder.tensor(info), builder.tensor(info.replace(shape=info.shape[::-1], name="y"))
    builder.operator("TRANSPOSE", [x, builder.tensor(Tensor(np.array([1, 0], np.int32)))], [y])
    return builder.finish([x], [y])


def negating(info: TensorInfo) -> bytes:
    builder = TFLiteBuilder()
    x, y = builder.tensor(info), builder.tensor(TensorInfo(info.shape, "float32", name="y"))
    real = builder.tensor(TensorInfo(info.shape, "float32"))
    builder.operator("DEQUANTIZE" if info.quantization else "CAST", [x], [real])
    builder.operator("NEG", [real], [y])
    return builder.finish([x], [y])


def doubling(info: TensorInfo) -> bytes:
    builder = TFLiteBuilder()
    x, y = builder.tensor(info), builder.tensor(info.replace(name="y"))
    builder.operator("ADD", [x, x], [y], (_ADD_OPTIONS, {}))
    return builder.finish([x], [y])


def remembering(info: TensorInfo) -> bytes:
    """y = x + half of the last y, by way of a one-cell RNN for each element of a row."""
    builder, width = TFLiteBuilder(), info.static_shape[1]
    x, y = builder.tensor(info), builder.tensor(info.replace(name="y"))
    identity = np.eye(width, dtype=np.float32)
    weights = [Tensor(identity), Tensor(identity / 2), Tensor(np.zeros(width, np.float32))]
    state = builder.tensor(info.replace(name="state", roles=Role.VARIABLE))
    builder.operator("RNN", [x, *map(builder.tensor, weights), state], [y], (_RNN_OPTIONS, {}))
    return builder.finish([x], [y])
