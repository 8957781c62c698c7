"""ONNX models. The onnx package is slow to import, so the modules that need it are imported on use."""

from collections.abc import Sequence
from typing import Literal

from edgetensor.errors import require
from edgetensor.formats.file import Format, Interface, ModelFile
from edgetensor.formats.graph import Graph
from edgetensor.tensor.info import TensorInfo

Rewrite = Literal[
    "skip_round_trips",
    "unsigned_operands",
    "unshared_weights",
    "squares_as_products",
    "byte_casts_as_dequantizing",
]
_LOCATION_KEY = b"\n\x08location"  # as protobuf spells it in a tensor whose data is external


class OnnxFormat(Format):
    name = "onnx"

    def recognizes(self, data: bytes) -> bool:
        return len(data) > 2 and data[0] == 0x08 and 0 < data[1] < 0x80  # the first field is the IR version

    def companions(self, file: ModelFile) -> Sequence[str]:
        if _LOCATION_KEY not in file.data:
            return ()
        _require_onnx()
        from edgetensor.formats.onnx.protos import external_files

        return external_files(file)

    def interface(self, file: ModelFile, signature: str | None) -> Interface:
        _require_onnx()
        from edgetensor.formats.onnx.reading import interface_of

        return interface_of(file)

    def graph(self, file: ModelFile, signature: str | None) -> Graph:
        _require_onnx()
        from edgetensor.formats.onnx.reading import graph_of

        return graph_of(file)

    def with_layers(self, file: ModelFile, signature: str | None) -> bytes:
        _require_onnx()
        from edgetensor.formats.onnx.rewriting import with_layers

        return with_layers(file)


def prepare(file: ModelFile, inputs: Sequence[TensorInfo], extras: Sequence[Rewrite] = ()) -> bytes:
    """One self-contained model that computes the same, in the form that engines run best.

    Weights become constants, int8 activations become uint8, and `inputs` pin dynamic dimensions. Then
    come the `extras`, which suit only some engines.
    """
    _require_onnx()
    from edgetensor.formats.onnx.rewriting import prepared

    with file.reading():
        return prepared(file, inputs, extras)


def _require_onnx() -> None:
    require("onnx", "onnx", "reading an ONNX model")
