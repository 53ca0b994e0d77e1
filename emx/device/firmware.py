"""Runs samples through a generated library on a core."""

import struct
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from emx.device.build import build_firmware
from emx.device.execute import check_samples, execute
from emx.device.library import BuildOptions, Library, Progress, quiet
from emx.device.records import Kind, Record

__all__ = ["BuildOptions", "Library", "SampleResult", "TraceRecord", "run_library", "sample_results"]


@dataclass(frozen=True)
class TraceRecord:
    """Bytes that a step wrote, at `offset` in its output number `output`."""

    step: int
    output: int
    offset: int
    data: bytes


@dataclass
class SampleResult:
    status: int = 0  # what NAME_run returned; the rest means little unless this is 0
    outputs: list[bytes] = field(default_factory=list)
    dims: dict[int, tuple[int, ...]] = field(default_factory=dict)  # of the dynamic outputs
    trace: list[TraceRecord] = field(default_factory=list)
    stack_bytes: int = 0  # not measured on the host


def run_library(
    library: Library,
    samples: Sequence[Sequence[bytes]],
    options: BuildOptions,
    *,
    trace: bool = False,
    progress: Progress = quiet,
) -> list[SampleResult]:
    """Raises FirmwareError if the firmware does not build, faults, hangs or leaves its arena or its stack."""
    check_samples(library, samples)
    with tempfile.TemporaryDirectory(prefix="emx-") as scratch:
        firmware = build_firmware(library, options, Path(scratch), "TRACE_OUTPUTS" if trace else None, progress)
        progress(f"running on {f'QEMU board {firmware.board.name}' if firmware.board else 'this computer'}")
        return sample_results(execute(firmware, samples, options.timeout, progress))


def sample_results(records: Sequence[Record]) -> list[SampleResult]:
    results, result = [], SampleResult()
    for kind, values, payload in records:
        if kind == Kind.OUTPUT:
            result.outputs.append(payload)
        elif kind == Kind.DIMS:
            result.dims[values[0]] = struct.unpack(f"<{len(payload) // 4}i", payload)
        elif kind == Kind.TRACE:
            result.trace.append(TraceRecord(*values, payload))
        elif kind == Kind.SAMPLE:
            result.status, result.stack_bytes, _ = values
            results.append(result)
            result = SampleResult()
    return results
