"""Models with known answers, which the kit runs."""

import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgetensor import samples
from edgetensor.formats.opening import ModelSource
from edgetensor.tensor.dtypes import Array, DType
from edgetensor.tensor.info import TensorInfo

BUILT_IN_FORMATS = ("onnx", "tflite")


class Case(NamedTuple):
    """A model, one array for each of its inputs, and the real values of each output."""

    model: ModelSource
    inputs: Sequence[Array]
    outputs: Sequence[Array]
    tolerance: float = 1e-3


def sample_case(format: str) -> Case:
    certain = np.eye(10, dtype=np.float32)[[samples.DIGIT]]
    return Case(samples.path(f"digits.{format}"), [np.load(samples.path("digit.npy"))], [certain], 0.05)


def built(format: str, kind: str, info: TensorInfo) -> bytes:
    """A tiny model with `info` as its input. `kind` names a function in the format's module of models."""
    builders: Any = importlib.import_module(f"edgetensor.testing.{format}_models")
    return bytes(getattr(builders, kind)(info.replace(name="x")))


def telling_values(dtype: DType) -> Array:
    """Nine values that any type holds exactly, and that no misreading of their bytes preserves."""
    if dtype.is_float:
        values = [1.5, -2, 0.25, 3, -0.5, 0, 6, -12, 1]
    else:
        low, high = max(dtype.range[0], -1000), min(dtype.range[1], 1000)
        values = [min(value, high) for value in (low, high, 1, 0, 3, low + 1, high - 1, 0, 5)]
    return np.array(values, dtype.compute).reshape(3, 3).astype(dtype.dtype)
