"""Past a limit comes a quick refusal, here under caps on memory and on CPU time."""

import io
import json
import struct
import zipfile
import zlib

import numpy as np
import pytest

from support import needs, python

CAPPED = """
    import re, resource
    from edgetensor.cli.run.lists import read_input_list
    {prelude}
    used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
    resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    try:
        {call}
    except et.EdgeTensorError as error:
        print(error)
"""


def safetensors(shape):
    header = json.dumps(
        {"x": {"dtype": "U8", "shape": shape, "data_offsets": [0, int(np.prod(shape))]}}
    ).encode()
    return len(header).to_bytes(8, "little") + header


def npy(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "|u1", "fortran_order": False, "shape": shape})
    return stream.getvalue()


def npz(shape):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("x.npy", npy(shape))
    return stream.getvalue()


def png(side):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.mark.parametrize(
    ("content", "call", "cause"),
    [
        (safetensors([1] * 33), "et.load_tensors(path)", "rank is 33"),
        (safetensors([1 << 40]), "et.Tensor.deserialize(open(path, 'rb'))", "over the limit"),
        (safetensors([1 << 33]), "et.load_tensors(path)", "truncated"),
        (safetensors([1 << 33]), "et.Tensor.deserialize(open(path, 'rb'))", "not enough memory"),
        ((1 << 40).to_bytes(8, "little"), "et.Tensor.deserialize(open(path, 'rb'))", "header"),
        (npy((1 << 40,)), "et.load_tensors(path)", "over the limit"),
        (npz((1 << 33,)), "et.load_tensors(path)", "truncated"),
        (b"", "et.Tensor.allocate(et.TensorInfo((1 << 20, 1 << 20), 'uint8'))", "over the limit"),
        (b"a.raw\n" * 1_000_001, "read_input_list(path, ['x'])", "number of lines"),
        pytest.param(png(9000), "et.Frame.open(path)", "number of pixels", marks=needs("PIL")),
        pytest.param(png(60_000), "et.Frame.open(path)", "exceeds limit", marks=needs("PIL")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_quick_refusal(content, call, cause, tmp_path):
    (path := tmp_path / "file").write_bytes(content)
    assert cause in python(CAPPED.format(prelude=f"path = {str(path)!r}", call=call)).stdout
