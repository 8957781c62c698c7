import tracemalloc

import numpy as np
import pytest

import edgetensor as et
from support import needs

PIXELS = et.Quantization(1 / 255, -128)


def test_out_of_range_values_saturate():
    assert et.quantize([-0.1, 1.0, 1.004, 1.5, np.inf], PIXELS, "int8").raw.tolist() == [
        -128,
        127,
        127,
        127,
        127,
    ]


def test_every_pixel_gets_its_own_code():
    assert et.quantize(np.arange(256) / 255, PIXELS, "int8").raw.tolist() == list(range(-128, 128))


def test_dequantizing_does_not_wrap():
    tensor = et.Tensor(np.int8([127, 0, -128]), quantization=et.Quantization(1 / 256, -128))
    assert tensor.numpy().tolist() == [0.99609375, 0.5, 0]


def test_delta_and_offset_follow_qualcomms_sign():
    tensor = et.Tensor(np.uint8([130]), quantization=et.Quantization.from_delta_offset(0.5, -128))
    assert (tensor[0], tensor.delta, tensor.offset) == (1.0, 0.5, -128)
    with pytest.raises(et.InputError, match="offset is minus the zero point"):
        et.Tensor(np.uint8([130]), quantization=et.Quantization(0.5, -128))


def test_an_unquantized_tensor_has_nan_for_delta_and_offset():
    tensor = et.Tensor(np.float32([1]))
    assert np.isnan([tensor.delta, tensor.offset]).all() and not tensor.is_quantized


def test_ties_round_to_even_before_the_zero_point_is_added():
    assert et.quantize([2.5, -2.5, -1.5, 0.5], et.Quantization(1, 1), "int8").raw.tolist() == [3, -1, -1, 1]


@pytest.mark.parametrize("size", [1, 200_000])
def test_nan_is_refused(size):
    values = np.zeros(size, np.float32)
    values[-1] = np.nan
    with pytest.raises(et.InputError, match="NaN"):
        et.quantize(values, PIXELS, "int8")


@pytest.mark.parametrize("source", ["float16", "float64", "int64", "uint8", "bool"])
def test_any_source_type_quantizes_as_its_float32_value(source):
    values = np.array([0, 1, 3, 77, 250]).astype(source)
    encoding = et.Quantization(0.0037, 5)
    assert (
        et.quantize(values, encoding, "int16").tolist()
        == et.quantize(values.astype("f4"), encoding, "int16").tolist()
    )


@pytest.mark.parametrize("dtype", ["int4", "uint4", "uint16", "int32", "uint32", "int48"])
def test_huge_values_saturate_at_any_width_with_no_warning(dtype):
    tensor = et.quantize([-1e300, 1e300], et.Quantization(1e-3, 1), dtype)
    assert tuple(map(int, tensor.raw)) == tensor.dtype.range


def test_snpes_worked_example():
    encoding = et.Quantization.from_range(-1.8, 0.5)
    tensor = et.quantize([-1.8, -1, 0, 0.5], encoding, "uint8")
    assert (round(encoding.delta, 6), encoding.zero_point, tensor.raw.tolist()) == (
        0.009020,
        200,
        [0, 89, 200, 255],
    )
    assert np.round(encoding.real_range(tensor.dtype), 6).tolist() == [-1.803922, 0.496078]
    assert tensor.tolist() == pytest.approx([-1.8039, -1.0011, 0, 0.4961], abs=1e-4)


@pytest.mark.parametrize(
    ("given", "covered"),
    [((5, 10), (0, 10)), ((-20, -6), (-20, 0)), ((-5.1, 5.1), (-5.12, 5.08)), ((0, 0), (0, 1e-4))],
)
def test_snpes_range_holds_an_exact_zero(given, covered):
    tensor = et.quantize([0], et.Quantization.from_range(*given), "uint8")
    assert tensor.quantization.real_range(tensor.dtype) == pytest.approx(covered)


@pytest.mark.parametrize(
    "arguments",
    [(0,), (-1,), (np.nan,), (1e39,), (1, 0.5), ([1, 2],), ([1, 2], [0, 0, 0], 0), ([[1, 2]], 0, 0), ("x",)],
)
def test_a_senseless_encoding_is_refused(arguments):
    with pytest.raises(et.InputError):
        et.Quantization(*arguments)


def test_scales_must_fit_the_shape():
    with pytest.raises(et.InputError, match=r"needs scales of shape \(3,\)"):
        et.quantize(np.zeros((2, 3)), et.Quantization([1, 2], axis=-1), "int8")


def test_requantizing_keeps_real_values():
    tensor = et.quantize([-1, 0, 2.5], et.Quantization(0.5, 128), "uint8")
    assert tensor.to(dtype="int16", quantization=et.Quantization(0.25)).raw.tolist() == [-4, 0, 10]
    assert tensor.to(quantization=None).dtype == "float32"
    with pytest.raises(et.InputError, match="quantization="):
        tensor.to(dtype="int8")


@pytest.mark.parametrize("kind", ["tensor", "axis", "blocked"])
@pytest.mark.parametrize("source", ["float32", "float64"])
def test_temporaries_stay_under_a_megabyte(kind, source):
    values = np.ones((2048, 2048), source).T
    scales = {"tensor": (0.5,), "axis": (np.ones(2048), 0, 1), "blocked": (np.ones((2048, 64)), 1, 1, 32)}
    encoding = et.Quantization(*scales[kind])
    tensor = et.quantize(values, encoding, "int8")
    for convert in (lambda: tensor.info.quantizer.quantize(values), tensor.numpy):
        tracemalloc.start()
        result = convert()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak - result.nbytes < 1 << 20


@needs("onnx")
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int4", "uint4"])
@pytest.mark.parametrize(
    ("grid", "attributes"),
    [((), {}), ((300,), {"axis": 0}), ((502,), {"axis": 1}), ((300, 16), {"axis": 1, "block_size": 32})],
)
def test_quantize_equals_onnxruntime_bit_for_bit(dtype, grid, attributes):
    from onnx import helper

    from edgetensor.testing.onnx_models import onnx_model

    random, codes = np.random.default_rng(0), et.TensorInfo((300, 502), dtype, name="y")
    scale = random.uniform(0.01, 0.2, grid).astype(np.float32)
    zero = np.asarray(random.integers(*codes.dtype.range, grid)).astype(codes.dtype)
    encoding = et.Quantization(scale, zero.astype(int), **attributes)
    values = random.normal(0, 8, codes.shape).astype(np.float32)
    values[:100] = (np.round(values[:100] / scale.flat[0]) + 0.5) * scale.flat[0]  # ties, or all but
    node = helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["y"], **attributes)
    model = onnx_model(
        [node], [et.TensorInfo(codes.shape, "float32", name="x")], [codes], {"scale": scale, "zero": zero}
    )
    theirs = et.load(model).run(values)[0]
    assert theirs.quantization == encoding
    assert theirs.tobytes() == et.quantize(values, encoding, dtype).tobytes()
