"""Runs many models from compiled C under the sanitizers, with one run of the compiler for all of them."""

import hashlib
import re
import struct
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from emx.backend import _compile_variant
from emx.device import tools
from emx.errors import EmxError

FLAGS = (
    "-std=c99",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
)
RUN_FAILED = 42
STATIC_NAME = re.compile(r"^(?:static|EMX_OUTLINE|EMX_LOCAL|EMX_INLINE)\b[^=(\[]*?(\w+) ?[=(\[]", re.MULTILINE)


@dataclass
class Run:
    outputs: list | None = None
    refusal: str | None = None
    index_error: bool = False  # the library's run function said so
    crash: str | None = None
    constants: list = field(default_factory=list)  # the inputs that had to be known at compile time
    report: dict | None = None


@cache
def kernel_cache():
    return tempfile.TemporaryDirectory(prefix="emx-kernels-")


def cc(*arguments):
    done = tools.run_tool(tools.HOST_CC.require(), *FLAGS, *arguments)
    assert not done.returncode, done.stdout[:4000]


def kernel_object(source):
    """A kernel's header carries a hash of all that the kernel is built from."""
    path = Path(kernel_cache().name, hashlib.sha256(source.with_suffix(".h").read_bytes()).hexdigest() + ".o")
    if not path.exists():
        cc("-c", source, "-o", path)
    return path


def model_text(variant):
    """The library's own sources, with their static names made unique, and a function that runs it."""
    name, graph, files = variant.compiled.options.name, variant.compiled.program.graph, variant.compiled.sources.files
    own = [path for path in files if path.startswith(f"src/{name}") and path.endswith(".c")]
    statics = sorted({found for path in own for found in STATIC_NAME.findall(files[path])})
    upper = name.upper()
    lines = [f"#define {static} {name}_static_{static}" for static in statics]
    lines += [f'#include "{path}"' for path in own] + [f"#undef {static}" for static in statics]
    lines += [f"static int drive_{name}(void) {{ void *arena = new_arena({upper}_ARENA_BYTES, {upper}_ARENA_ALIGN);"]
    lines += [f"READ({name}_input_{k}(arena), {upper}_INPUT_{k}_BYTES);" for k in range(len(graph.inputs))]
    lines += [f"RUN({name}_run(arena));"]
    for k, port in enumerate(graph.outputs):
        lines += [f"WRITE({name}_output_{k}(arena), {upper}_OUTPUT_{k}_BYTES);"]
        lines += [f"WRITE({name}_output_{k}_dims(arena), 4 * {upper}_OUTPUT_{k}_RANK);"] if port.dims else []
    return "\n".join([*lines, "return 0; }\n"])


def build(folder, variants):
    for part in ("src", "include"):
        (folder / part).mkdir()
    for path, text in {path: text for v in variants for path, text in v.compiled.sources.files.items()}.items():
        (folder / path).write_text(text)
    table = ", ".join(f"drive_{variant.compiled.options.name}" for variant in variants)
    (folder / "models.h").write_text(
        "".join(map(model_text, variants)) + f"static int (*const models[])(void) = {{{table}}};\n"
    )
    objects = map(kernel_object, folder.glob("src/emx_*.c"))
    cc(f"-I{folder}", Path(__file__).with_name("driver.c"), *objects, "-o", folder / "driver")
    return folder / "driver"


def execute(driver, number, variant, feeds, run):
    data, environment = b"".join(variant.input_bytes(feeds)), {"ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run([driver, str(number)], input=data, capture_output=True, env=environment, timeout=60)
    if done.returncode:
        run.index_error = done.returncode == RUN_FAILED
        run.crash = None if run.index_error else f"status {done.returncode}: {done.stderr.decode()[:1000]}"
        return
    rest, outputs, dims = done.stdout, [], {}
    for k, port in enumerate(variant.compiled.program.graph.outputs):
        outputs.append(rest[: port.tensor.nbytes])
        rest = rest[port.tensor.nbytes :]
        if port.dims:
            dims[k], rest = struct.unpack_from(f"{port.tensor.rank}i", rest), rest[4 * port.tensor.rank :]
    run.outputs = variant.outputs(outputs, dims)


def run_batch(jobs):
    """A Run for each pair of a model and its inputs by name."""
    runs, ready = [], []
    for number, (model, feeds) in enumerate(jobs):
        try:
            variant = _compile_variant(model, feeds, f"m{number}x")
        except EmxError as error:
            runs.append(Run(refusal=str(error)))
        else:
            runs.append(Run(constants=list(variant.constants), report=variant.compiled.report))
            ready.append((variant, feeds, runs[-1]))
    if ready:
        with tempfile.TemporaryDirectory(prefix="emx-") as folder:
            driver = build(Path(folder), [variant for variant, _, _ in ready])
            for number, job in enumerate(ready):
                execute(driver, number, *job)
    return runs
