"""One code path for the NPU, the emulator and the stub: only the session differs."""

from collections.abc import Sequence

from edgetensor import ITensor, TargetError, Tensor, TensorInfo
from edgetensor.delegate import Executable, OperatorTime, Request
from edgetensor_onnx import sessions
from edgetensor_onnx.executable import executable_for
from edgetensor_snpe.buffers import UserBuffer, from_buffer, to_buffer


class SnpeExecutable(Executable):
    def __init__(self, request: Request) -> None:
        interface = request.interface._replace(inputs=tuple(map(_pinned, request.interface.inputs)))
        if request.device.name == "stub":
            session = sessions.session_for(request, interface.inputs)
        else:
            from edgetensor_snpe.hexagon import hexagon_session

            session, self.partition = hexagon_session(request, interface)
        inferred = {output.name: output.shape for output in session.get_outputs()}
        interface = interface._replace(
            outputs=tuple(_settled(i, inferred[i.name]) for i in interface.outputs)
        )
        super().__init__(interface)
        self._graph = executable_for(session, request, interface)
        self._encoding = request.options.get("buffers", "auto")

    def to_native(self, tensor: ITensor) -> UserBuffer:
        return to_buffer(tensor, self._encoding)

    def from_native(self, native: UserBuffer, info: TensorInfo) -> Tensor:
        return from_buffer(native, info)

    def execute(self, natives: list[UserBuffer]) -> list[UserBuffer]:
        outputs = self._graph.run(list(map(from_buffer, natives, self.inputs)))
        return [to_buffer(output, self._encoding) for output in outputs]

    def profile(self) -> Sequence[OperatorTime]:
        return self._graph.profile()

    def close(self) -> None:
        self._graph.close()


def _pinned(info: TensorInfo) -> TensorInfo:
    info = info.with_batch_of_one()
    if not info.is_static:
        raise TargetError(
            f"the NPU needs static shapes, and {info} is dynamic; pass shapes={{{info.name!r}: (...)}}"
        )
    return info


def _settled(info: TensorInfo, inferred: Sequence[object]) -> TensorInfo:
    """An output's shape, as far as the pinned inputs decide it."""
    known = [length if isinstance(length, int) else None for length in inferred]
    return info.bind(known) if not info.any_rank and info.matches(shape=known) else info
