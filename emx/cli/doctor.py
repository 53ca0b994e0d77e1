"""emx doctor"""

import typer

from emx.cli.plain_table import print_table
from emx.errors import MissingToolError


def doctor() -> None:
    """Check the tools that verify and profile need, and say how to get what is missing.

    Example: emx doctor
    """
    from emx.device.doctor import install_advice, run_checks

    checks = run_checks()
    print_table(
        ["", "", ""],
        (
            ["ok" if check.ok else "MISSING" if check.required else "optional", check.name, check.detail]
            for check in checks
        ),
    )
    if advice := install_advice(checks):
        typer.echo(f"\n{advice}")
    if missing := [check.name for check in checks if check.required and not check.ok]:
        raise MissingToolError(f"verify and profile need {', '.join(missing)}; compile needs none of them")
