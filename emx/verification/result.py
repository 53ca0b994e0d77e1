"""The outcome of a verification, and its JSON and JUnit forms."""

import re
from dataclasses import asdict, dataclass
from typing import Any
from xml.etree import ElementTree

FORMAT = 1


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    message: str


@dataclass(frozen=True)
class Difference:
    """End to end, for information: correct implementations drift apart over many layers."""

    output: str
    against: str
    max_abs_error: float
    codes: float | None  # the same in steps of the output's quantization


@dataclass(frozen=True)
class Verification:
    name: str
    target: str
    samples: int
    checks: tuple[Check, ...]
    differences: tuple[Difference, ...]
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "passed": self.passed, **asdict(self)}


def refused(name: str, target: str, reason: str) -> Verification:
    """The result when the model, a budget or a missing tool kept the checks from being made."""
    return Verification(name, target, 0, (Check("verification starts", False, reason),), (), ())


def _xml_text(text: str) -> str:
    return re.sub("[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "?", text)


def junit_xml(result: Verification) -> bytes:
    name = f"{result.name}.{result.target}"
    counts = {
        "tests": str(len(result.checks)),
        "failures": str(sum(not c.passed for c in result.checks)),
        "errors": "0",
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
    for check in result.checks:
        case, message = (
            ElementTree.SubElement(suite, "testcase", classname=name, name=check.name),
            _xml_text(check.message),
        )
        if check.passed:
            ElementTree.SubElement(case, "system-out").text = message
        else:
            ElementTree.SubElement(case, "failure", message=message.partition("\n")[0]).text = message
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"
