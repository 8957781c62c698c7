import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

import edgetensor as et
from models import ONES, random_digits, remembering
from support import TFLITE, needs, on, python, sample_for

pytestmark = needs("tflite")


@pytest.mark.parametrize("target", on("tflite", "onnx", "openvino"))
@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(
    "in_child", ["assert model.run(DIGIT)[0].argmax() == 7; model.close()", "model.close()", "pass"]
)
def test_a_forked_child_runs_closes_and_exits(target, isolate, in_child):
    ran = python(f"""
        import os, signal
        model = et.load({sample_for(target)!r}, {target!r}, threads=2, isolate={isolate})
        model.run(DIGIT)
        if not (pid := os.fork()):
            signal.alarm(20)
            {in_child}
            sys.exit(0)
        print(os.waitpid(pid, 0)[1], model.run(DIGIT)[0].argmax())
    """)
    assert ran.stdout == "0 7\n"


def test_state_does_not_silently_cross_a_fork():
    ran = python("""
        import os
        from models import ONES, remembering
        model = et.load(remembering())
        model.run(ONES)
        if not os.fork():
            try:
                model.run(ONES)
            except et.StateLostError as error:
                model.reset()
                print(error, model.run(ONES)[0].flat[0])
            sys.exit(0)
        os.wait()
    """)
    assert "forked" in ran.stdout and ran.stdout.endswith(" 1.0\n")


def test_state_does_not_silently_cross_a_pickle():
    model = et.load(remembering())
    assert pickle.loads(pickle.dumps(model)).run(ONES)[0].flat[0] == 1
    model.run(ONES)
    with pytest.raises(et.StateLostError):
        pickle.loads(pickle.dumps(model)).run(ONES)


def test_work_spreads_over_a_process_pool():
    model, inputs = et.load(TFLITE), random_digits(12)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert [o["scores"].tolist() for o in pool.map(model.run, inputs, chunksize=4)] == [
            model.run(x)[0].tolist() for x in inputs
        ]


def test_a_data_set_is_scored_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    model, inputs = et.load(TFLITE), random_digits(40)
    with distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        scored = client.gather(
            client.map(lambda x, model: model.run(x), inputs, model=client.scatter(model, broadcast=True))
        )
    assert [outputs[0].tolist() for outputs in scored] == [model.run(x)[0].tolist() for x in inputs]
