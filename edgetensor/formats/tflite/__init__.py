"""TensorFlow Lite models."""

from collections.abc import Sequence

from edgetensor.formats.file import Format, Interface, ModelFile
from edgetensor.formats.graph import Graph


class TFLiteFormat(Format):
    name = "tflite"

    def recognizes(self, data: bytes) -> bool:
        return data[4:8] == b"TFL3"

    def signatures(self, file: ModelFile) -> Sequence[str]:
        from edgetensor.formats.tflite.reading import signatures_of

        return list(signatures_of(file.data))

    def interface(self, file: ModelFile, signature: str | None) -> Interface:
        from edgetensor.formats.tflite.reading import Subgraph

        return Subgraph(file.data, signature).interface()

    def graph(self, file: ModelFile, signature: str | None) -> Graph:
        from edgetensor.formats.tflite.reading import Subgraph

        return Subgraph(file.data, signature).graph()

    def with_layers(self, file: ModelFile, signature: str | None) -> bytes:
        from edgetensor.formats.tflite.rewriting import with_layers

        return with_layers(file.data, signature)


def with_signature_first(file: ModelFile, interface: Interface) -> bytes:
    """The model with this interface's subgraph as its first, and no signatures, as any engine can run it."""
    from edgetensor.formats.tflite.rewriting import with_subgraph_first

    with file.reading():
        return with_subgraph_first(file.data, interface.subgraph)
