"""Every error that edgetensor raises."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class EdgeTensorError(Exception):
    """Says what was wrong, where, and what to do."""


class InputError(EdgeTensorError, ValueError):
    """The caller's data or arguments are wrong. The model stays usable and nothing fails over."""


class OutOfRangeError(InputError, IndexError):
    """A position lies outside a tensor or a list of tensors."""


class UnknownNameError(InputError, KeyError):
    """No tensor has that name."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class ExportError(EdgeTensorError, BufferError):
    """DLPack cannot express this tensor."""


class FileError(EdgeTensorError):
    """A file or stream is missing, damaged, too new or cannot be written."""


class TargetError(EdgeTensorError):
    """A target is absent, refuses the model or fails verification."""


class ExecutionError(EdgeTensorError):
    """The engine failed on valid input."""


class WorkerCrashError(ExecutionError):
    """The process that held the engine died."""


class WorkerTimeoutError(ExecutionError, TimeoutError):
    """The process that held the engine did not answer in time."""


class StateLostError(ExecutionError):
    """A stateful model lost its state, and runs again only after `reset()`."""


@contextmanager
def file_errors(action: str) -> Iterator[None]:
    """Report an operating system's failure as a FileError about `action`."""
    try:
        yield
    except EdgeTensorError:
        raise
    except OSError as error:
        raise FileError(f"cannot {action}: {error.strerror or error}") from error
    except ValueError as error:  # a closed stream, or a NUL in a path
        raise FileError(f"cannot {action}: {error}") from error


def require(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EdgeTensorError(f"{purpose} needs {package} ({error}); run: pip install {package}") from error
