"""Writes src/ops/schema_table.inc from the installed onnx package's operator schemas.

Run it after changing the pinned onnx version: python tools/generate_schemas.py
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from onnx import AttributeProto, TensorProto, defs

TABLE = Path(__file__).resolve().parent.parent / "src" / "ops" / "schema_table.inc"

ELEMENT_TYPES = {name.lower(): number for name, number in TensorProto.DataType.items()}
CONTAINERS = ["tensor", "seq(tensor", "optional(tensor", "optional(seq(tensor"]
Option = defs.OpSchema.FormalParameterOption
OPTIONS = {Option.Single: "TN_ONE", Option.Optional: "TN_ONE_OR_NONE", Option.Variadic: "TN_MANY"}


class Pool:
    """Rows of one C array, in which equal runs of rows are stored once."""

    def __init__(self, declaration: str) -> None:
        self.declaration = declaration
        self.runs: dict[tuple[str, ...], int] = {}
        self.count = 0

    def add(self, rows: Iterable[str]) -> int:
        run = tuple(rows)
        if run not in self.runs:
            self.runs[run] = self.count
            self.count += len(run)
        return self.runs[run]

    def text(self) -> str:
        lines = [" ".join(f"{{{row}}}," for row in run) for run in self.runs if run]
        return "\n".join([f"static const {self.declaration}[] = {{", *lines, "};"])


def type_set(types: Iterable[str]) -> str:
    masks = [0] * len(CONTAINERS)
    maps = False
    for text in types:
        match = re.fullmatch(r"(.*)\((\w+)\)+", text)
        if match and match[1] in CONTAINERS:
            masks[CONTAINERS.index(match[1])] |= 1 << ELEMENT_TYPES[match[2]]
        maps |= "map(" in text
    return ", ".join([*(hex(mask) for mask in masks), str(int(maps))])


def kind_number(kind: Any) -> int:
    """The onnx package's stubs leave out that its enums are integers."""
    return int(kind)


def default_value(default: AttributeProto) -> str:
    """Lists are left to the decoders: few have defaults."""
    if default.type == AttributeProto.INT:
        return f", true, .integer = {default.i}"
    if default.type == AttributeProto.FLOAT:
        return f", true, .real = {default.f:#.9g}F"
    if default.type == AttributeProto.STRING:
        return f", true, .string = {json.dumps(default.s.decode())}"
    return ""


def generate() -> str:
    type_sets = Pool("tn_type_set type_sets")
    parameters = Pool("tn_parameter parameters")
    attributes = Pool("tn_attribute_rule attributes")
    schemas = Pool("tn_schema schemas")
    everything = defs.get_all_schemas_with_history()
    for schema in sorted(everything, key=lambda s: (s.domain, s.name, s.since_version)):
        variables = [constraint.type_param_str for constraint in schema.type_constraints]
        spans = []
        for formals in (schema.inputs, schema.outputs):
            rows = []
            for formal in formals:
                shared = formal.type_str in variables and formal.is_homogeneous
                variable = variables.index(formal.type_str) + 1 if shared else 0
                types = type_sets.add([type_set(formal.types)])
                option = OPTIONS[formal.option]
                rows.append(f'"{formal.name}", type_sets + {types}, {option}, {variable}')
            spans.append(f"parameters + {parameters.add(rows)}, {len(rows)}")
        rows = [
            f'"{name}", {kind_number(rule.type)}, {int(rule.required)}'
            + default_value(rule.default_value)
            for name, rule in sorted(schema.attributes.items())
        ]
        spans.append(f"attributes + {attributes.add(rows)}, {len(rows)}")
        head = f'"{schema.domain}", "{schema.name}", {schema.since_version}'
        limits = f"{schema.min_input}, {schema.min_output}, {int(schema.deprecated)}"
        schemas.add([", ".join([head, *spans, limits])])
    header = f"// Written by tools/generate_schemas.py from onnx {onnx.__version__}. Do not edit."
    pools = (type_sets, parameters, attributes, schemas)
    return "\n\n".join([header, *(pool.text() for pool in pools)]) + "\n"


if __name__ == "__main__":
    TABLE.write_text(generate())
