"""emx verify"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from emx import api
from emx.cli.plain_table import printable
from emx.cli.shared_options import BUILD_OPTIONS, COMPILE_OPTIONS, Model, given, show_progress, with_options


@with_options(COMPILE_OPTIONS | BUILD_OPTIONS)
def verify(
    model: Model,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Inputs: .npz, .npy, CSV or a folder. Default: random.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="How many to run. Default: all the data, or 4.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the random inputs.")] = 0,
    sanitize: Annotated[
        bool, typer.Option("--sanitize", help="With --target host: build with ASan and UBSan.")
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as JUnit XML.")] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as JSON.")] = None,
    **options: Any,
) -> None:
    """Build the model into firmware, run it under QEMU, and compare it with ONNX Runtime.

    Example: emx verify kws.onnx --target cortex-m55 --data samples.npz --junit kws.xml
    """
    result = api.verify(
        model, data=data, samples=samples, seed=seed, sanitize=sanitize, junit=junit, json=json, progress=show_progress,
        **given(options),
    )  # fmt: skip
    for warning in result.warnings:
        print(f"emx: warning: {printable(warning)}", file=sys.stderr)
    for check in result.checks:
        print(
            f"{'ok  ' if check.passed else 'FAIL'} {check.name}:",
            "\n     ".join(map(printable, check.message.splitlines())),
        )
    for gap in result.differences:
        codes = "" if gap.codes is None else f" ({gap.codes:g} codes)"
        print(f"     end to end, {gap.output!r} differs from {gap.against} by at most {gap.max_abs_error:.3g}{codes}")
    print(f"{'PASSED' if result.passed else 'FAILED'}: {result.name} on {result.target}")
    raise typer.Exit(0 if result.passed else 1)
