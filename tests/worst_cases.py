"""Sums that saturate in 16 bits, in each way that a model can spell them. Run on an emulated CPU."""

import numpy as np

import edgetensor as et
from models import floats, onnx

STEP = 255 * 127 * 64 / 250
CONSTANTS = {"w": np.full((64, 64), 127, np.int8), "f": np.full((16, 64, 1, 1), 127, np.int8)}
CONSTANTS |= {
    "one": np.float32(1),
    "step": np.float32(STEP),
    "z": np.int8(0),
    "low": np.int8(-128),
    "u": np.uint8(0),
}
SIGNED, UNSIGNED, OTHER = (
    ("QuantizeLinear", f"x one {zero}", name) for zero, name in (("low", "q"), ("u", "q"), ("z", "b"))
)
START = [SIGNED, ("DequantizeLinear", "q one low", "d")]
END = [("QuantizeLinear", "m step low", "r"), ("DequantizeLinear", "r step low", "y")]
GRAPHS = {
    "conv": [*START, ("DequantizeLinear", "f one z", "v"), ("Conv", "d v", "m"), *END],
    "qlinear conv": [
        UNSIGNED,
        ("QLinearConv", "q one u f one z step u", "r"),
        ("DequantizeLinear", "r step u", "y"),
    ],
    "signed qlinear conv": [SIGNED, ("QLinearConv", "q one low f one z step low", "r"), END[1]],
    "product": [*START, ("DequantizeLinear", "w one z", "v"), ("MatMul", "d v", "m"), *END],
    "moved weights": [
        *START,
        ("Transpose", "w", "t"),
        ("DequantizeLinear", "t one z", "v"),
        ("MatMul", "d v", "m"),
        *END,
    ],
    "signed qlinear product": [SIGNED, ("QLinearMatMul", "q one low w one z step low", "r"), END[1]],
    "two activations": [UNSIGNED, OTHER, ("MatMulInteger", "q b", "i"), ("Cast", "i", "y", {"to": 1})],
    "an int8 tensor": [
        *START,
        OTHER,
        ("Abs", "b", "a"),
        ("DequantizeLinear", "a one", "v"),
        ("MatMul", "d v", "m"),
        *END,
    ],
}

for name, nodes in GRAPHS.items():
    x = np.full((1, 64, 4, 4) if "conv" in name else (64, 64), 255, np.float32)
    model = onnx(nodes, [floats("x", x.shape)], [floats("y", None)], CONSTANTS)
    exact, fast = (
        et.load(model, options={"int8": mode}, verify=False).run(x)[0].min() / STEP
        for mode in ("exact", "fast")
    )
    assert round(exact) == 250, name
    print(name, round(fast))
