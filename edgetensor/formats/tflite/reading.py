"""The interface and the graph of a TFLite model."""

from functools import cached_property

from edgetensor.formats.file import Interface
from edgetensor.formats.graph import Graph, Node, with_image_layout
from edgetensor.formats.tflite import schema
from edgetensor.formats.tflite.flatbuffer import Table
from edgetensor.formats.tflite.metadata import Metadata
from edgetensor.tensor.dtypes import DTYPES
from edgetensor.tensor.info import Role, TensorInfo
from edgetensor.tensor.quantization import Quantization


def signatures_of(data: bytes) -> dict[str, Table]:
    return {
        table.string(schema.Signature.KEY): table for table in Table(data).tables(schema.Model.SIGNATURES)
    }


class Subgraph:
    """The subgraph behind a signature, or the first one. A tensor's `id` is its index there."""

    def __init__(self, data: bytes, signature: str | None) -> None:
        self._data = data
        self._signature = signature
        self.model = Table(data)
        self._definition = None if signature is None else signatures_of(data)[signature]
        self.index: int = self._definition.scalar(schema.Signature.SUBGRAPH, "I") if self._definition else 0
        self.table = self.model.tables(schema.Model.SUBGRAPHS)[self.index]
        self._tensors = self.table.tables(schema.Subgraph.TENSORS)
        self._buffers = self.model.tables(schema.Model.BUFFERS)

    def interface(self) -> Interface:
        constants = sum(len(buffer.vector(schema.Buffer.DATA, 1)) for buffer in self._buffers)
        ends = (
            b.scalar(schema.Buffer.OFFSET, "Q") + b.scalar(schema.Buffer.SIZE, "Q") for b in self._buffers
        )
        if max(constants, *ends, 0) > len(self._data):
            raise ValueError("its weights run past the end of the file")
        inputs, outputs = (
            self._edge(schema.Subgraph.INPUTS, Role.INPUT),
            self._edge(schema.Subgraph.OUTPUTS, Role.OUTPUT),
        )
        inputs = [with_image_layout(info, self.nodes) for info in inputs]
        if self.index == 0:  # metadata describes the first subgraph only
            inputs, outputs = Metadata(self._data).describe(inputs, outputs)
        operators = tuple(dict.fromkeys(self._operators))
        variables = any(tensor.scalar(schema.Tensor.IS_VARIABLE, "?") for tensor in self._tensors)
        stateful = variables or "ASSIGN_VARIABLE" in operators
        return Interface(tuple(inputs), tuple(outputs), stateful, operators, self._signature, self.index)

    def graph(self) -> Graph:
        roles = {
            name: self._stored_role(tensor) for name, tensor in zip(self._names, self._tensors, strict=True)
        }
        for field, role in ((schema.Subgraph.INPUTS, Role.INPUT), (schema.Subgraph.OUTPUTS, Role.OUTPUT)):
            for index in self.table.integers(field):
                roles[self._names[index]] |= role
        infos = {name: self._info(i, name) for i, name in enumerate(self._names) if self._type(i) in DTYPES}
        return Graph(self.nodes, infos, roles)

    @cached_property
    def nodes(self) -> list[Node]:
        def names(operator: Table, field: int) -> tuple[str, ...]:
            return tuple(self._names[index] if index >= 0 else "" for index in operator.integers(field))

        nodes = []
        for position, operator in enumerate(self.table.tables(schema.Subgraph.OPERATORS)):
            kind = self._operators[operator.scalar(schema.Operator.CODE_INDEX, "I")]
            inputs, outputs = (
                names(operator, schema.Operator.INPUTS),
                names(operator, schema.Operator.OUTPUTS),
            )
            nodes.append(Node(f"{kind}_{position}", kind, inputs, outputs))
        return nodes

    @cached_property
    def _operators(self) -> list[str]:
        names = []
        for code in self.model.tables(schema.Model.OPERATOR_CODES):
            fields = schema.OperatorCode
            number = max(code.scalar(fields.OLD_BUILTIN, "b"), code.scalar(fields.BUILTIN, "i"))
            names.append(code.string(fields.CUSTOM) or schema.OPERATORS.get(number, f"BUILTIN_{number}"))
        return names

    @cached_property
    def _names(self) -> list[str]:
        """One distinct name for each tensor: the signature's where it has one."""
        aliases = dict(self._aliases(schema.Signature.OUTPUTS) + self._aliases(schema.Signature.INPUTS))
        names: dict[str, None] = {}
        for index, tensor in enumerate(self._tensors):
            name = aliases.get(index) or tensor.string(schema.Tensor.NAME)
            names[name if name and name not in names else f"{name}#{index}"] = None
        return list(names)

    def _aliases(self, field: int) -> list[tuple[int, str]]:
        entries = self._definition.tables(field) if self._definition else []
        return [(e.scalar(schema.NamedIndex.INDEX, "I"), e.string(schema.NamedIndex.NAME)) for e in entries]

    def _edge(self, field: int, role: Role) -> list[TensorInfo]:
        """Inputs or outputs in the subgraph's order. A signature may name one tensor twice."""
        aliases = self._aliases(schema.Signature.INPUTS if role is Role.INPUT else schema.Signature.OUTPUTS)
        infos = []
        for index in dict.fromkeys(self.table.integers(field)):
            for name in [name for aliased, name in aliases if aliased == index] or [self._names[index]]:
                if self._type(index) not in DTYPES:
                    raise ValueError(
                        f"{name!r} holds {self._type(index)}, and only tensors of numbers are supported"
                    )
                info = self._info(index, name).replace(roles=role)
                infos.append(info.replace(shape=None) if not info.shape and self._is_custom(index) else info)
        return infos

    def _is_custom(self, index: int) -> bool:
        """Whether a custom operator writes the tensor. Those leave their outputs' shapes out of the file."""
        writers = (node.operator for node in self.nodes if self._names[index] in node.outputs)
        return any(operator not in schema.OPERATORS.values() for operator in writers)

    def _type(self, index: int) -> str:
        return schema.TYPES.get(self._tensors[index].scalar(schema.Tensor.TYPE, "b"), "an unknown type")

    def _info(self, index: int, name: str) -> TensorInfo:
        tensor, dtype = self._tensors[index], DTYPES[self._type(index)]
        lengths = tensor.integers(schema.Tensor.SHAPE_SIGNATURE) or tensor.integers(schema.Tensor.SHAPE)
        shape = [None if length < 0 else length for length in lengths]
        encoding = _quantization(tensor, len(shape)) if dtype.is_integer else None
        return TensorInfo(shape, dtype, quantization=encoding, name=name, id=index)

    def _stored_role(self, tensor: Table) -> Role:
        if tensor.scalar(schema.Tensor.IS_VARIABLE, "?"):
            return Role.VARIABLE
        if schema.TYPES.get(tensor.scalar(schema.Tensor.TYPE, "b")) == "resource":
            return Role.VARIABLE
        number = tensor.scalar(schema.Tensor.BUFFER, "I")
        buffer = self._buffers[number] if number else None
        filled = buffer and (
            buffer.vector(schema.Buffer.DATA, 1) or buffer.scalar(schema.Buffer.SIZE, "Q") > 1
        )
        return Role.CONSTANT if filled else Role.NONE


def _quantization(tensor: Table, rank: int) -> Quantization | None:
    table = tensor.table(schema.Tensor.QUANTIZATION)
    if table is None:
        return None
    scales = table.array(schema.Quantization.SCALE, "<f4")
    zero_points = table.array(schema.Quantization.ZERO_POINT, "<i8")
    if not scales.size or not scales.all():  # converters write a scale of zero for "not quantized"
        return None
    # Some converters give a bias the axis of its weights.
    axis = table.scalar(schema.Quantization.AXIS, "i") if rank > 1 else 0
    return Quantization(scales, zero_points if zero_points.size else 0, axis)
