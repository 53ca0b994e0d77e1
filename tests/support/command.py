"""Runs the command line, in this process or in a new one."""

import contextlib
import io
import os
import resource
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import emx.cli

ROOT = Path(__file__).resolve().parents[2]


def command(*arguments):
    """Any exception but an exit fails the test, as a user would see its traceback."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["emx", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            emx.cli.main()
        except SystemExit as end:
            return SimpleNamespace(status=end.code, out=out.getvalue(), err=err.getvalue())
    raise AssertionError("the command did not exit")


def new_process(*arguments, memory=None, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-m", "emx", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"} | environment,
        preexec_fn=memory and (lambda: resource.setrlimit(resource.RLIMIT_AS, (memory, memory))),
        cwd=cwd, capture_output=True, text=True, timeout=300, check=False,
    )  # fmt: skip
