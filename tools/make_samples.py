"""Train the bundled digit classifier and write it in both formats. Needs scikit-learn."""

import numpy as np
from onnx import helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import edgetensor as et
from edgetensor import samples
from edgetensor.testing.onnx_models import onnx_model
from edgetensor.testing.tflite_models import TFLiteBuilder

IMAGE = et.TensorInfo(
    (1, 8, 8, 1), "int8", quantization=et.Quantization(np.float32(1 / 255), -128), name="image"
)
SCORES = et.TensorInfo((1, 10), "int8", quantization=et.Quantization(1 / 256, -128), name="scores")
FULLY_CONNECTED_OPTIONS, SOFTMAX_OPTIONS, RELU = 8, 9, 1


def activation(name, values):
    unsigned = et.Quantization.from_range(values.min(), values.max())
    encoding = et.Quantization(np.float32(unsigned.scale), unsigned.zero_point - 128)
    return et.TensorInfo((1, values.shape[1]), "int8", quantization=encoding, name=name)


def quantized_layers(network, images):
    """For each layer: its weights, its bias, and its output's description."""
    values, source = images, IMAGE
    for name, weights, bias in zip(("hidden", "logits"), network.coefs_, network.intercepts_, strict=True):
        values = values @ weights + bias
        values = np.maximum(values, 0) if name == "hidden" else values
        scale = np.float32(np.abs(weights).max() / 127)
        bias_scale = np.float32(scale * source.quantization.scale)
        source = activation(name, values)
        yield (
            et.quantize(weights.T, et.Quantization(scale), "int8", name=f"{name}_weights"),
            et.quantize(bias, et.Quantization(bias_scale), "int32", name=f"{name}_bias"),
            source,
        )


def as_tflite(layers):
    builder = TFLiteBuilder()
    image = builder.tensor(IMAGE)
    last = builder.tensor(IMAGE.replace(shape=(1, 64), name="pixels"))
    builder.operator("RESHAPE", [image, builder.tensor(et.Tensor(np.int32([1, 64]), name="flat"))], [last])
    for weights, bias, output in layers:
        inputs, last = [last, builder.tensor(weights), builder.tensor(bias)], builder.tensor(output)
        fused = {0: np.int8(RELU if output.name == "hidden" else 0)}
        builder.operator("FULLY_CONNECTED", inputs, [last], (FULLY_CONNECTED_OPTIONS, fused))
    scores = builder.tensor(SCORES)
    builder.operator("SOFTMAX", [last], [scores], (SOFTMAX_OPTIONS, {0: np.float32(1)}))
    return builder.finish([image], [scores])


def as_onnx(layers):
    nodes, constants = [], {"flat": np.int64([1, 64])}

    def add(operator, inputs, output, **attributes):
        nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def encoding(info):
        constants[f"{info.name}_scale"] = np.float32(info.quantization.scale)
        constants[f"{info.name}_zero"] = np.array(info.quantization.zero_point, info.dtype)
        return [f"{info.name}_scale", f"{info.name}_zero"]

    def real(info):
        return add("DequantizeLinear", [info.name, *encoding(info)], f"{info.name}_real")

    def store(name, info):
        add("QuantizeLinear", [name, *encoding(info)], info.name)

    last = IMAGE.replace(shape=(1, 64), name="pixels")
    store(add("Reshape", [real(IMAGE), "flat"], "flattened"), last)
    for weights, bias, output in layers:
        constants.update({weights.name: weights.raw, bias.name: bias.raw})
        # The hidden layer's range starts at zero, so quantizing it is the ReLU.
        store(
            add("Gemm", [real(last), real(weights.info), real(bias.info)], f"{output.name}_sum", transB=1),
            output,
        )
        last = output
    store(add("Softmax", [real(last)], "probabilities"), SCORES)
    return onnx_model(nodes, [IMAGE], [SCORES], constants, opset=13)


def main():
    images, digits = load_digits(return_X_y=True)
    train, held_out, train_digits, held_out_digits = train_test_split(images / 16, digits, random_state=0)
    network = MLPClassifier((32,), max_iter=1000, random_state=0).fit(train, train_digits)
    layers = list(quantized_layers(network, train))
    inputs = held_out.astype(np.float32).reshape(-1, *IMAGE.shape)
    np.save(samples.path("digit.npy"), inputs[held_out_digits == samples.DIGIT][0])
    for name, data in (("digits.tflite", as_tflite(layers)), ("digits.onnx", as_onnx(layers))):
        with open(samples.path(name), "wb") as stream:
            stream.write(data)
        with et.load(data) as model:
            right = sum(
                out[0].argmax() == digit
                for out, digit in zip(model.map(inputs), held_out_digits, strict=True)
            )
        print(f"{name}: {right} of {len(inputs)} held-out digits")


if __name__ == "__main__":
    main()
