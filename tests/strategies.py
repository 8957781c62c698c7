"""Tensors of every type, order, padding and encoding."""

import numpy as np
from hypothesis import strategies as st

import edgetensor as et
from edgetensor.tensor.dtypes import DTYPES

_SCALES = st.sampled_from([0.5, 0.1, 1 / 255, 3.0])


@st.composite
def encodings(draw, shape, dtype):
    kind = draw(st.sampled_from(["none", "tensor", "axis", "blocked"][: 4 if shape else 2]))
    if kind == "none" or not dtype.is_integer or dtype.bits > 32:
        return None
    axis = draw(st.integers(0, len(shape) - 1)) if kind != "tensor" else None
    block = draw(st.integers(1, 3)) if kind == "blocked" else None
    if kind == "blocked":
        grid = [-(-n // block) if i == axis else n for i, n in enumerate(shape)]
    else:
        grid = [] if kind == "tensor" else [shape[axis]]
    random = np.random.default_rng(draw(st.integers(0, 99)))
    scale = draw(_SCALES) * random.integers(1, 4, grid)
    return et.Quantization(scale, random.integers(*dtype.range, grid, endpoint=True), axis, block)


@st.composite
def cases(draw, dtype=None):
    """A tensor, and the codes that it was made from."""
    dtype = DTYPES[dtype or draw(st.sampled_from(sorted(DTYPES)))]
    shape = tuple(draw(st.lists(st.sampled_from([1, 2, 3, 5, 3, 2, 0]), max_size=4)))
    info = et.TensorInfo(
        shape,
        dtype,
        quantization=draw(encodings(shape, dtype)),
        order=draw(st.permutations(range(len(shape)))),
        padding=draw(st.just(()) | st.tuples(*[st.integers(0, 2)] * 4)),
        layout=draw(st.sampled_from([None, "NHWC"[: len(shape)] or None])),
        name=draw(st.sampled_from(["", "x", "é/ü:0"])),
    )
    random = np.random.default_rng(draw(st.integers(0, 99)))
    if dtype.is_float:
        codes = random.normal(0, 20, shape).astype(dtype.dtype)
    else:
        codes = np.asarray(random.integers(*dtype.range, shape, dtype.compute, endpoint=True)).astype(
            dtype.dtype
        )
    return et.Tensor.from_codes(codes, info), codes


def real_values(codes, encoding, compute):
    """What the codes mean, worked out one element at a time."""
    if encoding is None:
        return codes.astype(compute)
    real = np.float64 if codes.itemsize > 2 else np.float32
    values = np.empty(codes.shape, real)
    for at in np.ndindex(codes.shape):
        if encoding.axis is None:
            scale, zero = encoding.scale, encoding.zero_point
        else:
            where = (
                tuple(i // encoding.block_size if d == encoding.axis else i for d, i in enumerate(at))
                if encoding.block_size
                else at[encoding.axis]
            )
            scale, zero = encoding.scale[where], encoding.zero_point[where]
        values[at] = real(int(codes[at]) - int(zero)) * real(scale)
    return values
