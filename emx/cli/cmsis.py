"""emx cmsis install"""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Manage the copy of CMSIS-NN in your cache.\n\nExample: emx cmsis install", no_args_is_help=True)


@app.command()
def install(
    source: Annotated[
        Path | None, typer.Argument(help="A folder, or a tar or zip archive, that holds CMSIS-NN.")
    ] = None,
) -> None:
    """Put CMSIS-NN in your cache, where emx and the generated libraries find it.

    Without SOURCE, downloads Arm's release and checks the hash of its sources.

    Example: emx cmsis install ~/Downloads/CMSIS-NN-7.0.0.tar.gz
    """
    from emx.device import cmsis

    folder = cmsis.install(source, progress=lambda message: typer.echo(message, err=True))
    typer.echo(f"{cmsis.describe(folder)} is installed in {folder}")
