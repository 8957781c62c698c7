"""From files and target names to the requests to try, best first."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from edgetensor.errors import InputError, TargetError
from edgetensor.formats.file import ModelFile
from edgetensor.runtime import machine, tuned
from edgetensor.runtime.contract import KINDS, Delegate, Device
from edgetensor.runtime.host import host
from edgetensor.runtime.interfaces import describe, disagreement
from edgetensor.runtime.request import Request
from edgetensor.runtime.settings import Settings

_MOST_THREADS = 4


def candidates(files: Sequence[ModelFile], settings: Settings) -> list[Request]:
    """Each target in turn, with each file that suits it. A device that cannot be used carries its problem."""
    finders = [Finder(file, settings) for file in files]
    for other in finders[1:]:
        _check_agreement(finders[0], other)
    found: dict[tuple[int, str, str], Request] = {}
    for target in settings.targets:
        for finder in finders:
            for request in finder.requests(target):
                found.setdefault((id(request.file), request.device.target, repr(request.options)), request)
    known = {name for request in found.values() for name in request.delegate.options}
    if unknown := settings.options.keys() - known:
        raise InputError(f"unknown option {min(unknown)!r}; these targets take {sorted(known) or 'none'}")
    return list(found.values())


def reference_for(request: Request) -> Request | None:
    """The same model on the target that defines its right answers; None if that is this very request."""
    delegate = _reference_delegate(request.file)
    if delegate is None:
        return replace(request, device=request.device._replace(problem="its format has no reference target"))
    device = host().devices_of(delegate)[0]
    if device.target == request.device.target and not request.options:
        return None
    return replace(request, delegate=delegate, device=device, options={}, profile=False)


class Finder:
    """The requests that target names stand for, for one file."""

    def __init__(self, file: ModelFile, settings: Settings) -> None:
        self.file = file
        self._settings = settings
        self.interface, self._shapes = describe(file, settings)
        self._compiled_for = self.interface.compiled_for if self.interface else None
        able = [delegate for delegate in host().delegates.values() if file.format.name in delegate.formats]
        self._delegates = sorted(able, key=lambda delegate: file.format.name not in delegate.reference_for)

    def requests(self, target: str) -> Iterator[Request]:
        if target == "auto":
            yield from self._tuned()
        for device in (
            self.automatic()
            if target == "auto"
            else self._of_kind(target)
            if target in KINDS
            else [self._named(target)]
        ):
            yield self.request(device)

    def every_device(self, *, probe: bool = False) -> list[Device]:
        return [device for delegate in self._delegates for device in host().devices_of(delegate, probe=probe)]

    def request(
        self, device: Device, threads: int | None = None, options: Mapping[str, Any] | None = None
    ) -> Request:
        settings, delegate = self._settings, host().delegates.get(device.delegate, _NOBODY)
        if options is None:
            options = {name: value for name, value in settings.options.items() if name in delegate.options}
            _check_options(delegate, options)
        threads = settings.threads or threads or self._default_threads()
        signature = self.interface.signature if self.interface else settings.signature
        device = device._replace(problem=self._problem(delegate, device))
        return Request(
            self.file,
            self.interface,
            delegate,
            device,
            threads,
            options,
            signature,
            self._shapes,
            settings.profile,
        )

    def _default_threads(self) -> int:
        """On a small model, waking a second thread costs more than it saves."""
        size = len(self.file.data) + sum(map(len, self.file.companions.values()))
        image = self.interface and any(info.rank >= 4 for info in self.interface.inputs)
        # A convolution uses each weight at every pixel; other models use each about once.
        return 1 if size < (200_000 if image else 2_000_000) else min(machine.cores(), _MOST_THREADS)

    def _problem(self, delegate: Delegate, device: Device) -> str | None:
        if delegate is not _NOBODY and self.file.format.name not in delegate.formats:
            return f"it runs {' and '.join(delegate.formats)} models, not {self.file.format.name}"
        if self._compiled_for and device.runs_compiled != self._compiled_for:
            return f"the model is compiled for {self._compiled_for} and runs nowhere else; load its CPU twin"
        if self._compiled_for and device.problem:
            return f"the model is compiled for {self._compiled_for}, and {device.problem}"
        if device.runs_compiled and not self._compiled_for:
            return device.problem or f"it runs only models compiled for {device.runs_compiled}"
        return device.problem

    def _tuned(self) -> Iterator[Request]:
        record = None if self._settings.options else tuned.lookup(self.file, self.interface, self._shapes)
        if record:
            with suppress(TargetError):  # the device is gone
                yield self.request(self._named(record.target), record.threads, record.options)

    def automatic(self) -> list[Device]:
        """Real NPUs that are present, then the format's own engine."""
        devices = self.every_device()
        if self._compiled_for:
            return [device for device in devices if device.runs_compiled == self._compiled_for] or devices[:1]
        npus = [d for d in devices if d.kind == "npu" and d.usable and not d.emulated and not d.runs_compiled]
        own = _reference_delegate(self.file)
        return npus + [device for device in devices if own and device.delegate == own.name][
            :1
        ] or self._of_kind("cpu")

    def _of_kind(self, kind: str) -> list[Device]:
        devices = self.every_device(probe=kind == "gpu")
        real = [device for device in devices if device.kind == kind and not device.emulated]
        if self._compiled_for:
            real = [device for device in real if device.runs_compiled == self._compiled_for] or real[:1]
        nothing = Device(
            "", "cpu", problem=f"no delegate has one for {self.file.format.name} models", delegate=kind
        )
        return real or [nothing]

    def _named(self, target: str) -> Device:
        name, _, wanted = target.partition(":")
        if name not in host().delegates:
            if broken := [device for device in host().broken if device.delegate == name]:
                return broken[0]
            raise TargetError(f"unknown target {target!r}; use one of {['auto', *KINDS, *host().delegates]}")
        for probe in (False, True):
            devices = host().devices_of(host().delegates[name], probe=probe)
            for device in devices:
                if wanted in ("", device.name) or not device.name:
                    return device
        raise TargetError(f"unknown target {target!r}; {name} has {[device.target for device in devices]}")


class _Nobody(Delegate):
    """Stands behind a target that no working delegate provides."""

    name, formats = "", ()

    def devices(self) -> list[Device]:
        return []

    def compile(self, request: Request) -> Any:
        raise TargetError(request.device.problem)


_NOBODY = _Nobody()


def _reference_delegate(file: ModelFile) -> Delegate | None:
    return next((d for d in host().delegates.values() if file.format.name in d.reference_for), None)


def _check_options(delegate: Delegate, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        allowed = delegate.options[name]
        if not (isinstance(value, allowed) if isinstance(allowed, type) else value in tuple(allowed)):
            wanted = f"a {allowed.__name__}" if isinstance(allowed, type) else f"one of {list(allowed)}"
            raise InputError(f"{delegate.name}'s option {name!r} is {wanted}, not {value!r}")


def _check_agreement(first: Finder, other: Finder) -> None:
    if one := first.interface:
        two = other.interface or one
        if reason := disagreement(one.inputs, two.inputs) or disagreement(one.outputs, two.outputs):
            raise InputError(
                f"{first.file.name} and {other.file.name} must agree on inputs and outputs: {reason}"
            )
