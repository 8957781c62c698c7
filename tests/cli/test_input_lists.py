from pathlib import Path

import numpy as np
import pytest

from models import chain, doubling, floats, onnx
from support import DIGIT, TFLITE, needs, on, sample_for

pytestmark = needs("tflite")


def run_list(cli, model, text, *flags, status=0):
    Path("model").write_bytes(model if isinstance(model, bytes) else Path(model).read_bytes())
    Path("list.txt").write_bytes(text.encode())
    return cli("run", "model", "--input-list", "list.txt", "--output-dir", "out", *flags, status=status)


def results(dtype=np.float32):
    return {
        str(path.relative_to("out")): np.fromfile(path, dtype).tolist() for path in Path("out").rglob("*.raw")
    }


def rows(*values):
    for value in values:
        np.full(4, value, np.float32).tofile(f"{value}.raw")


@pytest.mark.parametrize("target", on("tflite", "onnx", "openvino", "snpe:stub"))
def test_float_and_native_files_on_any_delegate(cli, target):
    DIGIT.tofile("a.raw"), np.int8(np.rint(DIGIT * 255) - 128).tofile("b.raw")
    run_list(cli, sample_for(target), "a.raw\nimage:=b.raw\n", "-t", target)
    scores = results()
    assert (
        scores["Result_0/scores.raw"] == scores["Result_1/scores.raw"]
        and np.argmax(scores["Result_0/scores.raw"]) == 7
    )
    run_list(cli, sample_for(target), "a.raw\nb.raw", "-t", target, "--native-output")
    assert len(results(np.int8)["Result_0/scores.raw"]) == 10


@pytest.mark.parametrize(
    "text", ["\ufeff%y\r\n\r\n 1.raw \r\n\tx := é #2.raw\r\n\r\n", '# y\r1.raw\r"é #2.raw"']
)
def test_lists_as_people_save_them(cli, text):
    rows(1, 2)
    Path("2.raw").rename("é #2.raw")
    run_list(cli, doubling("tflite"), text)
    assert results() == {"Result_0/y.raw": [2] * 4, "Result_1/y.raw": [4] * 4}


def test_five_samples_at_a_batch_of_three_give_five_results(cli):
    rows(1, 2, 3, 4, 5)
    np.ones((3, 4), np.float32).tofile("batch.raw")
    run_list(cli, doubling("tflite", (3, 4)), "1.raw\n2.raw\n3.raw\n4.raw\n5.raw\nbatch.raw")
    assert results() == {f"Result_{n}/y.raw": [2 * n + 2] * 4 for n in range(5)} | {
        "Result_5/y.raw": [2] * 12
    }


@pytest.mark.parametrize("format", on("tflite", "onnx"))
def test_a_header_may_ask_for_inner_tensors_and_layers(cli, format):
    rows(1)
    run_list(cli, chain(format, [2, 3, 4]), f"#{'MUL' if format == 'tflite' else 'Mul'}_1\n%layer0\n1.raw")
    assert results() == {"Result_0/layer0.raw": [2] * 4, "Result_0/layer1.raw": [6] * 4}


def test_nhwc_files_feed_an_nchw_model(cli):
    np.arange(12, dtype=np.float32).tofile("x.raw")
    run_list(cli, doubling("tflite", (1, 3, 2, 2)), "x.raw", "--raw-layout", "NHWC")
    assert results()["Result_0/y.raw"][:4] == [0, 6, 12, 18]


@needs("onnx")
@pytest.mark.parametrize(
    ("name", "file"), [("../../up", "__/__/up"), ("/tmp/abs", "tmp/abs"), ("a/b:0", "a/b:0"), ("..", "__")]
)
def test_no_name_leads_outside_the_folder(cli, name, file):
    rows(1, 2)
    run_list(
        cli, onnx([("Sub", "a b", name)], [floats("a"), floats("b")], [floats(name)]), "b:=1.raw  a:=2.raw"
    )
    assert results() == {f"Result_0/{file}.raw": [1] * 4}


def test_no_link_leads_outside_either(cli, tmp_path_factory):
    rows(1)
    Path("out").mkdir(), Path("out/Result_0").symlink_to(tmp_path_factory.mktemp("elsewhere"))
    assert "outside" in run_list(cli, doubling("tflite"), "1.raw", status=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "no inputs"),
        ("\nabsent.raw", "line 2: cannot read absent.raw"),
        ("img:=1.raw", "expected image:=FILE"),
        ("# my list\n1.raw", "# is no comment"),
        ("1.raw", "holds 16 bytes"),
    ],
)
def test_a_bad_list_names_the_cause(cli, text, cause):
    rows(1)
    assert cause in run_list(cli, TFLITE, text, status=1).stderr
