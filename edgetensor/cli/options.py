"""Options that several commands share."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def _shapes(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> Any:
    shapes = {}
    for value in values:
        name, _, lengths = value.rpartition("=")
        if not re.fullmatch(r"\d{1,12}([x,]\d{1,12})*", lengths := lengths.replace(" ", "").strip("[]()")):
            raise click.BadParameter(f"{value!r} is not like input=1x3x320x320")
        shapes[name] = tuple(map(int, re.split("[x,]", lengths)))
    return shapes[""] if list(shapes) == [""] else shapes


def _options(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for value in values:
        key, equals, setting = value.partition("=")
        if not equals:
            raise click.BadParameter(f"{value!r} is not like key=value")
        group, dot, inner = key.partition(".")
        options[group] = {**options.get(group, {}), inner: setting} if dot else setting
    return options


def numbers(_context: click.Context, _option: click.Parameter, value: str | None) -> list[float] | None:
    try:
        return None if value is None else [float(part) for part in value.split(",")]
    except ValueError:
        raise click.BadParameter(f"{value!r} is not a number, or numbers with commas between") from None


def targets(purpose: str) -> Callable[[Command], Command]:
    spelling = "delegate:device, a delegate, or cpu, gpu or npu; see `edgetensor devices`."
    return click.option(
        "--target", "-t", "targets", multiple=True, metavar="TARGET", help=f"{purpose} A target is {spelling}"
    )


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
signature = click.option("--signature", metavar="NAME", help="Which of a TFLite model's signatures to use.")
shapes = click.option(
    "--shape",
    "shapes",
    multiple=True,
    metavar="[NAME=]1x3x..",
    callback=_shapes,
    help="Pin a dynamic input's shape.",
)
delegate_options = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_options,
    help="A delegate's option, such as int8=fast or provider_options.device_id=1.",
)
samples = click.option(
    "--samples",
    metavar="FILE",
    help="Real inputs: a .npz, .npy or .safetensors with samples along axis 0, and maybe `labels`.",
)
