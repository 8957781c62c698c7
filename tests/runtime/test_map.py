import itertools
import threading
import time

import numpy as np
import pytest

import edgetensor as et
from fakes import Fake
from models import ONES, doubling, remembering
from support import needs

pytestmark = needs("tflite")


@pytest.fixture(params=["quick", "overlapped", "two copies"])
def stream(request, register):
    """`map` of a doubling model, in each of the ways that it can run."""
    register(Fake(fault=None if request.param == "quick" else "slow"))
    model = et.load(doubling("tflite"), "fake", verify=False)
    return lambda items, **options: model.map(items, workers=1 + (request.param == "two copies"), **options)


def camera(count=None, pause=0):
    """It refills one buffer."""
    buffer = ONES.copy()
    for number in itertools.islice(itertools.count(), count):
        time.sleep(pause)
        buffer[:] = number
        yield buffer


def test_each_result_belongs_to_its_own_frame(stream):
    assert [(out.position, out[0].flat[0]) for out in stream(camera(40))] == [(n, 2 * n) for n in range(40)]


def test_prepare_runs_on_each_item(stream):
    assert [out[0].flat[0] for out in stream(range(9), prepare=lambda n: ONES * n)] == list(range(0, 18, 2))


def test_an_endless_source_is_read_only_a_little_ahead_and_no_thread_is_left(stream):
    threads, pulled = threading.active_count(), []
    for outputs in stream(pulled.append(1) or frame for frame in camera()):
        assert len(pulled) - outputs.position <= 6
        if outputs.position == 30:
            break
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("bad", "error"), [(lambda: np.zeros(3), et.InputError), (lambda: 1 / 0, ZeroDivisionError)]
)
def test_an_error_surfaces_at_its_own_item(stream, bad, error):
    seen = []
    with pytest.raises(error):
        seen.extend(out.position for out in stream(bad() if n == 10 else ONES for n in range(20)))
    assert seen == list(range(10))


def test_live_mode_drops_stale_frames_and_ends_on_the_last(stream):
    threads, seen = threading.active_count(), []
    for outputs in stream(camera(200, pause=0.001), live=True):
        assert outputs[0].flat[0] == 2 * outputs.position
        seen.append(outputs.position)
        time.sleep(0.02)
    assert seen == sorted(set(seen)) and seen[-1] == 199 and len(seen) < 150
    next(stream(camera(pause=0.001), live=True))
    assert threading.active_count() == threads


def test_live_mode_passes_on_the_sources_error(stream):
    with pytest.raises(ZeroDivisionError):
        list(stream((ONES * (1 // n) for n in (1, 0)), live=True))


def test_a_stateful_model_stays_serial_and_reads_nothing_ahead(register):
    register(Fake(fault="slow"))
    model = et.load(remembering(), "fake", verify=False)
    assert [out[0].flat[0] for out in itertools.islice(model.map(itertools.repeat(ONES), workers=2), 4)] == [
        1,
        1.5,
        1.75,
        1.875,
    ]
    assert model.run(ONES)[0].flat[0] == 1.9375
