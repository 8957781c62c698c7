import numpy as np
import pytest

import edgetensor as et
from models import floats, onnx
from support import DIGIT, ONNX, corpus, needs, python

pytestmark = needs("openvino")


def test_its_own_format_runs_and_needs_its_weights(tmp_path):
    import openvino

    openvino.save_model(
        openvino.Core().read_model(ONNX), path := tmp_path / "digits.xml", compress_to_fp16=False
    )
    model = et.load(path)
    (tmp_path / "digits.bin").write_bytes(b"")
    assert (model.placement.target, model.placement.verification) == ("openvino:cpu", "reference")
    assert model.run({"image": np.int8(np.rint(DIGIT * 255) - 128)})["scores"].argmax() == 7
    with pytest.raises(et.FileError, match="digits.xml"):
        et.load(path)


def test_it_computes_in_float32_unless_told_otherwise():
    weights, x = np.random.default_rng(0).random((2, 64, 64), np.float32)
    model = onnx([("MatMul", "x w", "y")], [floats("x", (64, 64))], [floats("y", (64, 64))], {"w": weights})
    for _ in ("compiled", "cached"):
        np.testing.assert_allclose(et.load(model, "openvino").run(x)[0], x @ weights, rtol=1e-5)


def test_integers_that_it_would_truncate_are_refused():
    x = et.TensorInfo((1,), "int64", name="x")
    model = et.load(onnx([("Add", "x x", "y")], [x], [x.replace(name="y")]), "openvino")
    with pytest.raises(et.InputError, match="32 bits"):
        model.run([2**40])


@needs("tflite")
@pytest.mark.skipif("avx2" not in open("/proc/cpuinfo").read(), reason="needs x86-64")  # noqa: SIM115
def test_without_vnni_it_stays_right_and_tune_refuses_its_fast_mode(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    ran = python(f"""
        path, data = {corpus("resnet8_cifar10_int8.tflite")!r}, {corpus("cifar10_500.npz")!r}
        arrays = np.load(data)
        for _ in ("compiled", "cached"):
            scores = et.load(path, "openvino").run(arrays["images"].astype("f"))[0]
            assert (scores.argmax(1) == arrays["labels"]).sum() >= 437
        print(*[e.dropped for e in et.tune(path, data).entries if e.options == {{"int8": "fast"}}])
    """)
    assert "None" not in ran.stdout and ("accuracy" in ran.stdout or "rejected" in ran.stdout)
