"""An upper bound on the code of a model's own C file, from its text. The constants are set against GCC's output."""

import re
from collections.abc import Mapping, Sequence

_FUNCTION_BYTES, _LOOP_BYTES = 32, 24
_UNMEASURED_CALL_BYTES = 8
# At -O3, GCC writes a loop out in full if it has few trips and the result is short enough.
_MOST_UNROLLED_TRIPS, _MOST_UNROLLED_BYTES = 17, 1400
_VECTOR_LANES = 16

_FUNCTION = re.compile(r"^[^#\s].*\)\s*(?:\{(.*)\}$|\n\{\n((?s:.*?))\n\})", re.MULTILINE)
_HOOK = re.compile(r"\w+_(BEGIN|END|WROTE)\(\d.*;$")
_LOOP = re.compile(r"for \([^;]*; \w+ < (\w+)")


def without_comments(text: str) -> str:
    return re.sub(r"(?s)/\*.*?\*/", "", text)


def _statement_bytes(line: str, inline: Mapping[str, int]) -> int:
    calls = sum(inline.get(name, _UNMEASURED_CALL_BYTES) for name in re.findall(r"(\w+)\(", line))
    numbers = len(re.findall(r"(?<![\w.])\d[\w.]*", line))
    return calls + 4 * (numbers + len(re.findall(r"[,&\[:]| [-+*/!]=? ", line)))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _block_bytes(lines: Sequence[str], inline: Mapping[str, int], vectors: bool) -> int:
    total, at = 0, 0
    while at < len(lines):
        line, start = lines[at], at + 1
        at = start
        if not (loop := _LOOP.match(line.lstrip())):
            total += _statement_bytes(line, inline)
            continue
        while at < len(lines) and _indent(lines[at]) > _indent(line):
            at += 1
        body = _block_bytes(lines[start:at], inline, vectors)
        trips = int(loop[1]) if loop[1].isdigit() else _MOST_UNROLLED_TRIPS
        is_vector = vectors and not any(_LOOP.search(inner) for inner in lines[start:at])
        copies = (
            min(trips, 2 * _MOST_UNROLLED_TRIPS)
            if trips <= _MOST_UNROLLED_TRIPS * (_VECTOR_LANES if is_vector else 1)
            else 1
        )
        total += _LOOP_BYTES + max(body, min(copies * body, _MOST_UNROLLED_BYTES)) + is_vector * (4 * body + 64)
    return total


def schedule_bytes(text: str, inline: Mapping[str, int], vectors: bool) -> int:
    """`inline` gives the bytes of each function that is copied into its caller. `vectors` is for Helium."""
    total = 0
    for function in _FUNCTION.finditer(text):
        lines = [line for line in (function[1] or function[2] or "").splitlines() if line.strip()]
        total += _FUNCTION_BYTES + _block_bytes([x for x in lines if not _HOOK.search(x)], inline, vectors)
    return total
