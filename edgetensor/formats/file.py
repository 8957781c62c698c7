"""A model in memory, what it takes and gives, and the formats that can read one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from struct import error as StructError
from typing import NamedTuple

import xxhash

from edgetensor.errors import FileError, InputError, UnknownNameError
from edgetensor.formats.graph import Graph
from edgetensor.tensor.info import TensorInfo

# A vendor's compiler replaces the graph with an operator that only its own NPU can run.
_COMPILED_OPERATORS = {"edgetpu-custom-op": "Edge TPU", "ethos-u": "Ethos-U", "NeutronGraph": "Neutron"}


class Interface(NamedTuple):
    """What one signature of a model takes and gives. Every delegate presents exactly this."""

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    stateful: bool = False
    operators: tuple[str, ...] = ()
    signature: str | None = None
    subgraph: int = 0

    @property
    def compiled_for(self) -> str | None:
        """The NPU that this model was compiled for, if it was."""
        return next((npu for name, npu in _COMPILED_OPERATORS.items() if name in self.operators), None)


class Format:
    """A kind of model file. Only `name` and `recognizes` are required."""

    name: str

    def recognizes(self, data: bytes) -> bool:
        raise NotImplementedError

    def companions(self, file: "ModelFile") -> Sequence[str]:
        """The files beside this one that hold its weights, as relative paths."""
        return ()

    def signatures(self, file: "ModelFile") -> Sequence[str]:
        return ()

    def interface(self, file: "ModelFile", signature: str | None) -> Interface | None:
        """None leaves it to the executable to describe its inputs and outputs."""
        return None

    def graph(self, file: "ModelFile", signature: str | None) -> Graph:
        raise InputError(f"the graph of {self.name} models cannot be read")

    def with_layers(self, file: "ModelFile", signature: str | None) -> bytes:
        """The model with its intermediate tensors as outputs, in the order that they are computed."""
        raise InputError(f"the layers of {self.name} models cannot be exposed")


class ModelFile:
    """A model and its weights, held in memory so that later changes on disk cannot reach them."""

    def __init__(
        self, data: bytes, format: Format, name: str, companions: Mapping[str, bytes] | None = None
    ) -> None:
        self.data = data
        self.format = format
        self.name = name
        self.companions = dict(companions or {})

    @cached_property
    def digest(self) -> str:
        """A fast hash of the content, for cache keys."""
        parts = (self.data, *self.companions.values())
        return "".join(xxhash.xxh3_128_hexdigest(part) for part in parts)

    @cached_property
    def sha256(self) -> str:
        """Of the model followed by its weight files; for a single file, what `sha256sum` prints."""
        import hashlib

        digest = hashlib.sha256(self.data)
        for part in self.companions.values():
            digest.update(part)
        return digest.hexdigest()

    def signatures(self) -> Sequence[str]:
        with self.reading():
            return self.format.signatures(self)

    def interface(self, signature: str | None = None) -> Interface | None:
        signature = self._choose(signature)
        with self.reading():
            return self.format.interface(self, signature)

    def graph(self, signature: str | None = None) -> Graph:
        signature = self._choose(signature)
        with self.reading():
            return self.format.graph(self, signature)

    def with_layers(self, signature: str | None = None) -> "ModelFile":
        signature = self._choose(signature)
        with self.reading():
            return ModelFile(
                self.format.with_layers(self, signature), self.format, self.name, self.companions
            )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Whatever goes wrong while parsing is the file's fault."""
        try:
            yield
        except (ValueError, LookupError, TypeError, ArithmeticError, StructError, RecursionError) as error:
            problem = f"{self.name} is a truncated, damaged or unsupported {self.format.name} model"
            raise FileError(f"{problem}: {error}") from error

    def _choose(self, signature: str | None) -> str | None:
        known = list(self.signatures())
        if signature is not None and signature not in known:
            raise UnknownNameError(f"{self.name} has no signature {signature!r}; it has {known or 'none'}")
        if signature is not None or not known:
            return signature
        if len(known) > 1 and "serving_default" not in known:
            raise InputError(f"{self.name} has the signatures {known}; choose one with signature=")
        return known[0] if len(known) == 1 else "serving_default"
