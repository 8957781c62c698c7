"""Compiling for Hexagon with Qualcomm's QNN provider, which drives the NPU or, on x86-64, its emulator."""

import json
import tempfile
from pathlib import Path
from typing import Any

from edgetensor import TargetError
from edgetensor.delegate import Interface, Partition, Request, quiet
from edgetensor.formats.onnx import Rewrite, prepare
from edgetensor_onnx import sessions

_EMULATED_CHIP = "SM8650"  # with no chip named, the emulator runs out of memory on common models
_WORKAROUNDS: list[Rewrite] = ["squares_as_products", "byte_casts_as_dequantizing"]
_CHATTER = r".*LIBNATIVE|\s*$"


def hexagon_session(request: Request, interface: Interface) -> tuple[Any, Partition | None]:
    """The partition is stored with the compiled graph, since a reloaded one counts as a single node."""
    options, rewrites = sessions.options_for(request), list(_WORKAROUNDS)
    if sessions.avoid_saturation(request, options):  # for the nodes left to the CPU
        rewrites.append("unshared_weights")  # not "unsigned_operands", whose conversions Hexagon gets wrong
    with quiet(_CHATTER, descriptor=1), quiet(_CHATTER):
        compiled = request.cached(f"hexagon {rewrites}", lambda: _compile(request, interface, rewrites))
        header, _, context = compiled.partition(b"\n")
        accelerated, on_cpu = json.loads(header)
        return _session(context, options, request), Partition(accelerated, tuple(on_cpu))


def _compile(request: Request, interface: Interface, rewrites: list[Rewrite]) -> bytes:
    model = prepare(request.file, interface.inputs, rewrites)
    options = sessions.options_for(request)
    options.enable_profiling = False
    with tempfile.TemporaryDirectory() as folder:
        context = Path(folder, "context.onnx")
        options.add_session_config_entry("ep.context_enable", "1")
        options.add_session_config_entry("ep.context_embed_mode", "1")
        options.add_session_config_entry("ep.context_file_path", str(context))
        partition = sessions.partition_of(_session(model, options, request))
        return json.dumps(partition).encode() + b"\n" + (context.read_bytes() if context.exists() else model)


def _session(model: bytes, options: Any, request: Request) -> Any:
    qnn = sessions.register_plugin("onnxruntime_qnn")
    hardware = "CPU" if request.device.emulated else "NPU"
    ours = (device for device in sessions.plugin_devices() if device.ep_name == qnn.get_ep_name())
    devices = [device for device in ours if device.device.type.name == hardware]
    if not devices:
        raise TargetError(f"QNN finds no {request.device.description}")
    settings = {
        "backend_path": qnn.get_qnn_htp_path(),
        "htp_performance_mode": request.options.get("performance", "default"),
        "offload_graph_io_quantization": "0",
    }
    if chip := request.options.get("chip", _EMULATED_CHIP if request.device.emulated else None):
        settings["soc_model"] = chip
    return sessions.create(model, options, qnn.get_ep_name(), settings, devices[:1])
