import json

import pytest

import edgetensor as et
from fakes import Fake
from support import needs, python

GOOD = """
from fakes import Fake
from edgetensor.delegate import hookimpl
@hookimpl
def edgetensor_delegates():
"""
PLUGINS = {
    "raises": ("raise ImportError('no libvendor.so')", "no libvendor.so"),
    "exits": ("raise SystemExit(3)", "SystemExit"),
    "empty": ("", "no edgetensor_delegates"),
    "old": (GOOD + "    fake = Fake('old'); fake.contract = 0; return [fake]", "contract version 0"),
    "a_twin": (GOOD + "    return [Fake('tflite')]", "'tflite' is taken"),
    "lister": (
        GOOD + "    fake = Fake('lister'); fake.devices = lambda: 1 / 0; return [fake]",
        "ZeroDivisionError",
    ),
    "good": (GOOD + "    return [Fake('good', emulated=True)]", None),
}


@needs("tflite")
def test_a_broken_plugin_is_listed_with_its_reason_and_harms_nothing_else(tmp_path, monkeypatch):
    python("et.devices()")  # so that a remembered list of plugins has to be outdated
    for name, (source, _) in PLUGINS.items():
        (tmp_path / f"plugin_{name}.py").write_text(source)
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[edgetensor]\n{name} = plugin_{name}\n")
    ran = python(f"""
        import json
        sys.path.insert(0, {str(tmp_path)!r})
        assert [et.load(TFLITE, t).placement.target for t in ("auto", "good")] == ["tflite:cpu", "good:npu"]
        print(json.dumps({{device.delegate: device.problem for device in et.devices()}}))
    """)
    problems = json.loads(ran.stdout)
    for name, (_, reason) in PLUGINS.items():
        assert reason in problems[name] if reason else problems[name] is None
    assert not ran.stderr


@needs("tflite")
def test_no_engine_is_imported_until_it_is_needed():
    ran = python("""
        heavy = {"onnx", "onnxruntime", "onnxruntime_qnn", "openvino"}
        heavy |= {"ai_edge_litert", "tflite_runtime", "cv2", "ml_dtypes", "rich"}
        et.devices()
        assert not heavy & set(sys.modules)
        et.load(TFLITE).run(DIGIT)
        print(*heavy & set(sys.modules))
    """)
    assert ran.stdout.split() in (["ai_edge_litert"], ["tflite_runtime"])


@needs("onnx")
def test_a_warm_load_does_not_import_the_onnx_package():
    code = "et.load(ONNX).run(DIGIT); print('onnx' in sys.modules)"
    assert [python(code).stdout for _ in range(2)] == ["True\n", "False\n"]


@pytest.mark.parametrize("delegate", [Fake("onnx"), Fake("npu"), Fake("a:b"), Fake, object()])
def test_registering_refuses_what_would_not_work(delegate):
    with pytest.raises(et.InputError):
        et.register(delegate)
