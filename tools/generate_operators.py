"""Writes docs/operators.md from Tenon's registry and its results in ONNX's backend suite.

PYTHONPATH=build/python .venv/bin/python tools/generate_operators.py
"""

import importlib
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

import tenon

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "operators.md"

sys.path.append(str(ROOT / "tests" / "python"))
backend_cases = importlib.import_module("backend_cases")

INTRODUCTION = """\
# Operators

<!-- Written by tools/generate_operators.py. -->

Tenon runs {specified} of the {all_specified} operators that onnx {version} specifies, and {others}
others. `tenon ops` prints the same list, and `tenon ops MODEL` says whether a model runs. You can
add [your own operators](custom-operators.md).

## ONNX's backend suite

ONNX's own runner drives Tenon through `tenon.backend`. A case passes if it does so both in the
engine and node by node. Of the {total} node and simple cases, {passed} pass. The suite's nine
networks, and the PyTorch cases of onnx 1.22, are tested too but are not counted on this page.

Left out are {excluded} cases of Bernoulli, training Dropout and Gradient, which need NumPy's random
numbers or derivatives. DFT and STFT get an absolute tolerance of 1e-4.

| Cases that fail | Count | Why |
|---|---|---|
"""

LEGEND = """
In the tables, "cases" are those whose graph uses the operator, alone or among others. An operator
marked † is not in ONNX's specification: it was removed, or ONNX Runtime defines it.
"""


def operators_in(graph: onnx.GraphProto) -> Iterator[tuple[str, str]]:
    for node in graph.node:
        yield node.domain or "ai.onnx", node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from operators_in(attribute.g)


def model_of(case: Any) -> onnx.ModelProto:
    return case.model or onnx.load(Path(case.model_dir) / "model.onnx")


def opsets_text(operator: tenon.Operator) -> str:
    return ", ".join(
        f"{first}+" if last is None else str(first) if first == last else f"{first}-{last}"
        for first, last in operator.opsets
    )


def failure_rows(failed: set[str]) -> Iterator[str]:
    for pattern, reason in backend_cases.DISAGREEMENTS.items():
        if count := sum(backend_cases.disagreement_in(name) == reason for name in failed):
            yield f"| `{pattern}` | {count} | {reason} |\n"
    for name in sorted(failed):
        if not backend_cases.disagreement_in(name):
            yield f"| `{name}` | 1 | Not known |\n"


def page() -> str:
    cases = [case for case in backend_cases.suite().values() if not backend_cases.is_network(case)]
    failed = {
        case.name
        for case in cases
        if any(backend_cases.failure_of(case.name, way) for way in (False, True))
    }
    used = Counter[tuple[str, str]]()
    passed = Counter[tuple[str, str]]()
    for case in cases:
        own = set(operators_in(model_of(case).graph))
        used.update(own)
        passed.update(() if case.name in failed else own)

    specified = {(s.domain or "ai.onnx", s.name) for s in onnx.defs.get_all_schemas_with_history()}
    registered = {(operator.domain, operator.name): operator for operator in tenon.ops()}
    rows = defaultdict(list)
    for key in sorted(specified | registered.keys()):
        opsets = opsets_text(registered[key]) if key in registered else "not run"
        score = f"{passed[key]} of {used[key]}" if used[key] else ""
        rows[key[0]].append(
            f"| {key[1]}{'' if key in specified else ' †'} | {opsets} | {score} |\n"
        )

    text = INTRODUCTION.format(
        specified=len(specified & registered.keys()),
        all_specified=len(specified),
        version=onnx.__version__,
        others=len(registered.keys() - specified),
        total=len(cases),
        passed=len(cases) - len(failed),
        excluded=len(backend_cases.all_cases()) - len(backend_cases.suite()),
    )
    text += "".join(failure_rows(failed)) + LEGEND
    for domain, lines in rows.items():
        text += f"\n## {domain}\n\n| Operator | Opsets | Cases passed |\n|---|---|---|\n"
        text += "".join(lines)
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
