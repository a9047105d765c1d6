"""What onnx 1.22 has and the pinned release lacks: the PyTorch cases, and every case as a file.

Run with that release first on the path. It prints the outcome as JSON."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import onnx

import tenon
from backend_cases import ONNX_TEST_DATA, failure_of, suite


def changes_when_saved(path, folder):
    tenon.load(path).save(folder / "again.onnx")
    return onnx.load(folder / "again.onnx") != onnx.load(path)


if __name__ == "__main__":
    names = [name for name, case in suite().items() if case.kind.startswith("pytorch")]
    failures = {
        name: why for name in names for way in (False, True) if (why := failure_of(name, way))
    }
    files = sorted(ONNX_TEST_DATA.rglob("*.onnx"))
    with tempfile.TemporaryDirectory() as scratch:
        changed = [str(path) for path in files if changes_when_saved(path, Path(scratch))]
    outcome = {
        "version": onnx.__version__,
        "kinds": Counter(suite()[name].kind for name in names),
        "failures": failures,
        "files": len(files),
        "changed": changed,
    }
    print(json.dumps(outcome))
