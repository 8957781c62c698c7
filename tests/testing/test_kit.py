"""Each wrong delegate fails the check that is meant for it, with advice; a right one passes it."""

import pytest

import edgetensor as et
from edgetensor.testing import DelegateConformance
from support import needs
from wrong_delegates import Wrong


@needs("tflite")
@pytest.mark.parametrize(
    ("mistake", "check", "arguments", "advice"),
    [
        ("imports_early", "discovery_imports_no_engine", (), "inside compile"),
        ("reverses_outputs", "known_answers", (), "from_native"),
        ("renames", "presents_the_models_own_interface", (), "request.interface.outputs"),
        ("swaps_bytes", "dtypes", ("int16",), "mistranslated"),
        ("passes_real_values", "encodings", ("int8",), "tensor.raw"),
        ("needs_writable_memory", "awkward_inputs", ("read-only",), "read-only"),
        ("reuses_a_buffer", "outputs_belong_to_the_caller", (), "copy it in from_native"),
        ("scribbles", "inputs_are_never_written", (), "copy it in to_native"),
        ("never_resizes", "dynamic_shapes", (), "resize"),
        ("never_resets", "reset", (), "must clear"),
        ("hides_its_state", "reset", (), "stateful"),
        ("closes_once", "close", (), "twice"),
        ("claims_an_npu", "honest_placement", (), "emulated=True"),
    ],
)
def test_the_kit_catches(register, mistake, check, arguments, advice):
    kit = DelegateConformance()
    kit.target, kit.engine_modules = "wrong:cpu", ("ai_edge_litert", "tflite_runtime")
    delegate = register(Wrong(None))
    getattr(kit, f"test_{check}")(*arguments)
    delegate.mistake = mistake
    with pytest.raises((AssertionError, pytest.fail.Exception), match=advice):
        getattr(kit, f"test_{check}")(*arguments)


@needs("tflite")
def test_an_undeclared_type_is_refused_cleanly(register):
    from edgetensor.testing.cases import built

    register(Wrong(None))
    with pytest.raises(et.TargetError, match="cannot carry int64, the type of 'x'"):
        et.load(built("tflite", "negating", et.TensorInfo((1,), "int64")), "wrong")
