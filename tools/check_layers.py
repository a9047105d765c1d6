"""Checks that each folder of C code includes only from itself and from the rows above its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/tenon"
ROWS = [
    [PUBLIC],
    ["src/base"],
    ["src/tensor"],
    ["src/files"],
    ["src/kernels"],
    ["src/graph"],
    ["src/onnx"],
    ["src/ops"],
    ["src/analysis"],
    ["src/passes"],
    ["src/engine"],
    ["src/measure"],
    ["src/quantize", "src/compress", "src/record", "src/mxnet", "src/openvino"],
    ["src/report"],
    ["src/commands"],
]
# These see the library as any user does.
FRONTS = ["cli", "python", "examples"]

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def allowed_folders() -> dict[str, set[str]]:
    allowed = {front: {front, PUBLIC} for front in FRONTS}
    above: set[str] = set()
    for row in ROWS:
        allowed |= {folder: above | {folder} for folder in row}
        above |= set(row)
    return allowed


def folder_of(root: Path, file: Path) -> str:
    parts = file.relative_to(root).parent.parts
    return parts[0] if parts and parts[0] in FRONTS else "/".join(parts[:2])


def find_header(root: Path, includer: Path, name: str) -> Path | None:
    """The project's own file that an #include names, or None for a system header."""
    for base in (includer.parent, root / "src", root / "include"):
        header = (base / name).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header
    return None


def violations(root: Path) -> Iterator[str]:
    allowed = allowed_folders()
    for top in ["include", "src", *FRONTS]:
        for file in sorted((root / top).rglob("*.[ch]")):
            folder = folder_of(root, file)
            if folder not in allowed:
                yield f"{file.relative_to(root)}: {folder} has no row in tools/check_layers.py"
                continue
            for number, line in enumerate(file.read_text("utf-8").splitlines(), 1):
                match = INCLUDE.match(line)
                header = find_header(root, file, match[1]) if match else None
                if header and folder_of(root, header) not in allowed[folder]:
                    yield (
                        f"{file.relative_to(root)}:{number}: "
                        f"{folder} may not include {header.relative_to(root)}"
                    )


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1])) or None)
