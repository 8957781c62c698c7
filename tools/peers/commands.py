"""Whole commands, from process start to exit."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import corpus
from peers.models import compile_sources, process
from peers.table import check_same, heading, ratio, row

_START = """
import glob, os, sys, numpy as np
from ai_edge_litert.interpreter import Interpreter
i = Interpreter(model_path=sys.argv[1], num_threads=int(sys.argv[2])); i.allocate_tensors()
x, y = i.get_input_details()[0], i.get_output_details()[0]
def run(codes):
    i.set_tensor(x["index"], codes); i.invoke()
    return (i.get_tensor(y["index"]).astype(np.float32) - y["quantization"][1]) * y["quantization"][0]
"""
_PHOTOS = """
import cv2
for path in sorted(glob.glob(sys.argv[3] + "/*.jpg")):
    print(run(cv2.resize(cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB), (224, 224))[None]).argmax())
"""
_LIST = """
for n, path in enumerate(open(sys.argv[3]).read().split()):
    real = np.fromfile(path, np.float32).reshape(x["shape"])
    codes = np.clip(np.round(real / x["quantization"][0]) + x["quantization"][1], -128, 127).astype(np.int8)
    os.makedirs(f"{sys.argv[4]}/Result_{n}", exist_ok=True)
    run(codes).tofile(f"{sys.argv[4]}/Result_{n}/Identity.raw")
"""
_CLI = [sys.executable, "-m", "edgetensor"]


def commands(threads):
    compile_sources()
    heading(f"Commands, {threads} thread(s)", "command", "script, ms", "ours, ms", "ratio")
    for count, size in ((1, (1280, 720)), (100, (1280, 720)), (20, (4000, 3000))):
        with tempfile.TemporaryDirectory() as folder:
            _photos(folder, count, size, str(threads))
    for count in (1, 600):
        with tempfile.TemporaryDirectory() as folder:
            _input_list(Path(folder), count, str(threads))
    model = corpus.model_path("mobilenet_v2_224_uint8.tflite")
    for arguments in (["devices"], ["inspect", model], ["compare", model, "-t", "openvino"]):
        row(f"`{arguments[0]}`", "-", *_medians([[*_CLI, *arguments]]), "-")


def _medians(commands, before_each=lambda: None):
    rounds = [[before_each() or process(command)[0] for command in commands] for _ in range(6)][1:]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def _photos(folder, count, size, threads):
    model = corpus.model_path("mobilenet_v2_224_uint8.tflite")
    for number in range(count):
        cv2.imwrite(f"{folder}/{number}.jpg", corpus.photo("cat_720p.jpg", size))
    peer = [sys.executable, "-c", _START + _PHOTOS, model, threads, folder]
    ours = [*_CLI, "run", model, folder, "--threads", threads]
    lines = map(json.loads, process([*ours, "--json"])[1].splitlines())
    classes = [next(iter(line["outputs"].values()))["top"][0]["index"] for line in lines]
    check_same("photos", [list(map(int, process(peer)[1].split()))], [classes], np.inf)
    times = _medians([peer, ours])
    row(f"`run` on {count} JPEG of {size[0]}x{size[1]}", *times, ratio(*times))


def _input_list(folder, count, threads):
    import shutil

    name = "kws_dscnn_int8.tflite"
    for number, (features,) in enumerate(corpus.real_inputs(name)[:count]):
        features.tofile(folder / f"{number}.raw")
    (listed := folder / "list.txt").write_text("".join(f"{folder}/{number}.raw\n" for number in range(count)))
    peer = [sys.executable, "-c", _START + _LIST, corpus.model_path(name), threads, listed, folder / "out"]
    ours = [
        *_CLI,
        "run",
        corpus.model_path(name),
        "--input-list",
        listed,
        "--output-dir",
        folder / "out",
        "--threads",
        threads,
    ]
    answers = [
        process(command) and [np.fromfile(folder / "out/Result_0/Identity.raw", np.float32)]
        for command in (peer, ours)
    ]
    check_same("input list", *answers, np.inf)
    times = _medians([peer, ours], lambda: shutil.rmtree(folder / "out"))
    row(f"`run --input-list` of {count}", *times, ratio(*times))
