"""The options that `compile`, `verify` and `profile` share."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])
Model = Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The ONNX model.", show_default=False)]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report for a browser, as one file.")]


def _option(kind: Any, metavar: str | None, text: str, panel: str, flag: str | None = None) -> Any:
    return Annotated[
        kind, typer.Option(*filter(None, [flag]), metavar=metavar, help=text, rich_help_panel=panel, show_default=False)
    ]


_TEXT, _TEXTS, _PATH = str | None, list[str] | None, Path | None
COMPILE_OPTIONS = {
    "name": _option(_TEXT, "NAME", "C prefix and CMake target. Default: the file's stem.", "Model", "--name"),
    "dim": _option(_TEXTS, "N=SIZE", "Fix a symbolic dimension. A symbolic first one defaults to 1.", "Model"),
    "io": _option(_TEXT, "int8|uint8", "Drop the outer Quantize and Dequantize; the caller passes codes.", "Model"),
    "input_layout": _option(_TEXT, "nhwc", "Take a channels-first model's 4-D inputs channels last.", "Model"),
    "state": _option(_TEXTS, "OUTPUT=INPUT", "Keep an output as that input of the next run.", "Model"),
    "target": _option(_TEXT, "CORE", "A core of `emx targets`, or host. Default: cortex-m4.", "Chip"),
    "kernels": _option(_TEXT, "A,B", "Backends by preference: cmsis-nn (default), tuned, portable.", "Chip"),
    "max_ram": _option(_TEXT, "BYTES", "Budget for the arena, such as 40K. Layers stream to meet it.", "Chip"),
    "max_flash": _option(_TEXT, "BYTES", "Budget for constants and code.", "Chip"),
    "device": _option(_TEXT, "PART", "A part number, which sets the core and the budgets.", "Chip"),
    "pack": _option(_PATH, "FILE", "A local .pack or .pdsc that describes the part.", "Chip"),
    "core": _option(_TEXT, "NAME", "For a part with several cores, the pack's name for one.", "Chip"),
    "ram_bank": _option(_TEXT, "NAME", "The part's RAM bank for the arena. Default: the largest.", "Chip"),
    "reserve_ram": _option(_TEXT, "BYTES", "RAM of that bank to keep for the application.", "Chip"),
    "reserve_flash": _option(_TEXT, "BYTES", "Flash to keep for the application.", "Chip"),
    "self_test": _option(
        bool | None, None, "Add NAME_self_test, which checks a built-in sample.", "Board", "--self-test"
    ),
    "weights_section": _option(_TEXT, "SECTION", "Put the weights in this linker section.", "Board"),
    "kernel_section": _option(_TEXT, "SECTION", "Put emx's kernels in this linker section.", "Board"),
}
BUILD_OPTIONS = {
    "cmsis_nn": _option(_PATH, "DIR", "CMSIS-NN's sources. Default: EMX_CMSIS_NN_DIR, then the cache.", "Build"),
    "toolchain_file": _option(_PATH, "FILE", "Your own CMake toolchain file.", "Build"),
    "cflags": _option(_TEXT, "FLAGS", "Your own C flags, such as '-Os -mfloat-abi=soft'.", "Build"),
    "timeout": _option(float | None, "SECONDS", "For one sample. Default: by the model's size.", "Build"),
}


def with_options(options: dict[str, Any]) -> Callable[[Command], Command]:
    """Turns a command's `**options` into those options. One that is not given is None."""

    def extend(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        ]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in own + added}
        return command

    return extend


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def show_progress(message: str) -> None:
    print(f"emx: {message}", file=sys.stderr, flush=True)
