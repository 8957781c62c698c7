"""One call, and the start of a process."""

import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import corpus
import edgetensor as et
from edgetensor.bench.samples import as_argument
from peers.scripts import own_engine
from peers.table import check_same, heading, ratio, row, timed

_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
_OURS = "import numpy as np, edgetensor as et; et.load({path!r}, threads=1).run(np.load({x!r}))[0].numpy()"
_LITERT = """
import numpy as np
from ai_edge_litert.interpreter import Interpreter
i = Interpreter(model_path={path!r}, num_threads=1); i.allocate_tensors()
i.set_tensor(i.get_input_details()[0]["index"], np.load({x!r})); i.invoke()
i.get_tensor(i.get_output_details()[0]["index"])"""
_ORT = """
import numpy as np, onnxruntime as ort
o = ort.SessionOptions(); o.intra_op_num_threads = 1
s = ort.InferenceSession({path!r}, o); s.run(None, {{s.get_inputs()[0].name: np.load({x!r})}})"""
_STARTED = ["kws_dscnn_int8.tflite", "mobilenet_v2_224_uint8.tflite", "ultraface_rfb320_f32.onnx"]
_STARTED += ["mobilenet_v2_224_qdq_int8.onnx"]


def calls(threads):
    heading(
        f"One call, {threads} thread(s)",
        "model",
        "script, us",
        "ours, us",
        "real values",
        "added to codes, us",
    )
    for name in corpus.MODELS:
        call_row(name, corpus.model_path(name), corpus.real_inputs(name)[0], threads)


def call_row(name, path, values, threads):
    with et.load(path, "cpu", threads=threads, signature=corpus.signature_of(name)) as model:
        script = own_engine(path, threads, model)
        codes = script.encode(values)
        given, given_codes = as_argument(values), as_argument(codes)

        def ours():
            return list(map(et.Tensor.numpy, model.run(given)))

        check_same(name, script.real(values), ours())
        times = timed(
            lambda: script.real(values),
            ours,
            lambda: script.codes(codes),
            lambda: model.run(given_codes),
            rounds=15,
        )
    # On a long call, microseconds are lost in the noise.
    row(name, times[0], times[1], ratio(*times[:2]), times[3] - times[2] if times[2] < 100 else "-")


def start_up(_threads):
    for folder in ("edgetensor", "delegates"):  # as pip does when it installs
        compileall.compile_dir(Path(__file__).parents[2] / folder, quiet=1)
    heading(
        "Process start to first result, warm cache",
        "model",
        "script, ms",
        "ours, ms",
        "time taken",
        "added MB",
        "CLI, ms",
    )
    for name in _STARTED:
        with et.load(path := corpus.model_path(name)) as model:
            start_up_row(name, path, own_engine(path, 1, model).encode(corpus.real_inputs(name)[0])[0])


def start_up_row(name, path, codes):
    with tempfile.TemporaryDirectory() as folder:
        np.save(x := str(Path(folder, "x.npy")), codes)
        programs = [(_LITERT if name.endswith(".tflite") else _ORT), _OURS]
        commands = [["-c", program.format(path=path, x=x) + "\n" + _PEAK] for program in programs]
        commands.append(["-m", "edgetensor", "run", path, x, "--threads", "1"])
        runs = [[process([sys.executable, *command]) for command in commands] for _ in range(16)][1:]
    script, ours, cli = (statistics.median(run[side][0] for run in runs) for side in range(3))
    added = (int(runs[0][1][1]) - int(runs[0][0][1])) / 1024
    row(name, script, ours, ratio(ours, script), added, cli)


def process(command):
    """Milliseconds, and what it printed."""
    began = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return (time.perf_counter() - began) * 1e3, printed
