"""ONNX models. The onnx package is slow to import, so only the modules below this one do."""

from collections.abc import Sequence
from types import ModuleType

from edgetensor.errors import require
from edgetensor.formats.file import Format, Interface, ModelFile
from edgetensor.formats.graph import Graph
from edgetensor.tensor.info import TensorInfo

_LOCATION_KEY = b"\n\x08location"  # as protobuf spells it in a tensor whose data is external


class OnnxFormat(Format):
    name = "onnx"

    def recognizes(self, data: bytes) -> bool:
        return len(data) > 2 and data[0] == 0x08 and 0 < data[1] < 0x80  # the first field is the IR version

    def companions(self, file: ModelFile) -> Sequence[str]:
        return _module("protos").external_files(file) if _LOCATION_KEY in file.data else ()

    def interface(self, file: ModelFile, signature: str | None) -> Interface:
        return _module("reading").interface_of(file)  # type: ignore[no-any-return]

    def graph(self, file: ModelFile, signature: str | None) -> Graph:
        return _module("reading").graph_of(file)  # type: ignore[no-any-return]

    def with_layers(self, file: ModelFile, signature: str | None) -> bytes:
        return _module("rewriting").with_layers(file)  # type: ignore[no-any-return]


def prepare(file: ModelFile, inputs: Sequence[TensorInfo]) -> bytes:
    """One self-contained model that computes the same, in the form that engines run best.

    Weights become constants, int8 activations become uint8, and `inputs` pin dynamic dimensions.
    """
    with file.reading():
        return _module("rewriting").prepared(file, inputs)  # type: ignore[no-any-return]


def _module(name: str) -> ModuleType:
    return require(f"{__name__}.{name}", "onnx", "reading an ONNX model")
