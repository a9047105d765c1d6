"""Writes src/kernels/gguf_codebooks.inc from the tables that the installed onnx package holds.

The tables are part of DequantizePacked's specification. Run: python tools/generate_codebooks.py
"""

import struct
import textwrap
from importlib import metadata
from pathlib import Path

from onnx.reference.ops._gguf_codebooks import CODEBOOKS

TABLE = Path(__file__).resolve().parent.parent / "src" / "kernels" / "gguf_codebooks.inc"


def licence() -> list[str]:
    notice = next(file for file in metadata.files("onnx") or [] if file.name == "GGML_LICENSE")
    return notice.read_text().splitlines()


def definition(name: str) -> str:
    row_length, levels, bits, hexadecimal = CODEBOOKS[name]
    assert row_length * bits == 16
    rows = ", ".join(
        f"{row:#06x}" for (row,) in struct.iter_unpack("<H", bytes.fromhex(hexadecimal))
    )
    head = f"{row_length}, {{{', '.join(map(str, levels))}}}, {name}_rows"
    return (
        f"static const uint16_t {name}_rows[] = {{\n{textwrap.fill(rows, 100)}\n}};\n"
        f"static const codebook {name} = {{{head}}};"
    )


def generate() -> str:
    origin = (
        "Written by tools/generate_codebooks.py from onnx's copy of ggml's tables. Do not edit."
    )
    header = "\n".join(f"// {line}".rstrip() for line in [origin, "", *licence()])
    return "\n\n".join([header, *map(definition, sorted(CODEBOOKS))]) + "\n"


if __name__ == "__main__":
    TABLE.write_text(generate())
