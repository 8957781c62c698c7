"""The command line. Each command is a module here, imported only when it is used."""

import importlib
import io
import sys
from typing import Any

import click

from edgetensor.cli.terminal import complain
from edgetensor.errors import EdgeTensorError
from edgetensor.version import __version__

_COMMANDS = ["devices", "inspect", "run", "bench", "compare", "tune", "report"]
# The library's advice is in Python's words.
_FLAGS = {
    "signature=": "--signature",
    "shapes=": "--shape",
    "mean and std": "--mean, --std",
    "layout= as": "--layout",
    "is ambiguous for a quantized": "--real-values",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeTensorError as error:
            flags = [flag for spelling, flag in _FLAGS.items() if spelling in str(error)]
            complain(f"{error}\n(on the command line: {', '.join(flags)})" if flags else error)
            ctx.exit(1)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="edgetensor")
def main() -> None:
    """Run, check and benchmark models on this device's CPU and accelerators."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # boards often have an ASCII locale, and labels have accents
        sys.stdout.reconfigure(errors="backslashreplace")
