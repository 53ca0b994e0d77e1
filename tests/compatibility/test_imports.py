"""Imports follow the pipeline, one way."""

import ast
from pathlib import Path

import emx

PACKAGE = Path(emx.__file__).parent
# A module may import from its own package and from the lines above its own.
LAYERS = [
    {"errors", "limits", "resources"},
    {"files", "target", "ir"},
    {"c_syntax", "reference", "memory", "device", "data"},
    {"builder", "backends", "samples", "options"},
    {"frontend", "passes", "program"},
    {"pipeline", "emit", "depfile"},
    {"compiler", "profiling", "quantizer"},
    {"verification"},
    {"api", "backend"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
# What a part must not know, though it lies above it.
STRANGERS = {
    "memory": {"ir"},
    "device": {"ir"},
    "frontend": {"c_syntax", "target", "backends"},
    "passes": {"c_syntax", "target", "backends", "onnx"},
    "ir": {"onnx"},
    "reference": {"onnx"},
    "builder": {"onnx"},
    "backends": {"onnx"},
    "program": {"onnx"},
    "emit": {"onnx", "frontend"},
    "quantizer": {"backends"},
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, second, *_ in (f"{prefix}{alias.name}.".split(".") for alias in node.names):
                if top == "emx":
                    yield second if (PACKAGE / second).is_dir() or (PACKAGE / f"{second}.py").exists() else "__init__"
                elif top == "onnx":
                    yield top


def test_imports_follow_the_pipeline():
    depth = {"onnx": -1} | {part: number for number, layer in enumerate(LAYERS) for part in layer}
    wrong = []
    for path in sorted(PACKAGE.rglob("*.py")):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for other in set(imported_parts(path)) - {part}:
            if depth[other] >= depth[part] or other in STRANGERS.get(part, ()):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {other}")
    assert not wrong
