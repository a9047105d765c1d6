"""Finds or installs a Python interpreter with PyTorch, which is needed only to make models.

`python -m bench.torch_environment` prints the interpreter's path.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench import cache

PACKAGES = ("python=3.11", "pytorch-cpu", "torchvision=*=cpu*", "timm", "onnx", "pip")
# PyTorch's newer exporter needs later releases of these than conda-forge has.
PIP_PACKAGES = ("transformers==5.27.1", "onnxscript==0.7.2", "onnx-ir==1.2.0")


def interpreter() -> Path:
    if chosen := os.environ.get("TENON_TORCH_PYTHON"):
        found = shutil.which(chosen)
        if found is None:
            raise cache.UnavailableError(f"TENON_TORCH_PYTHON is {chosen}, which is not a program")
        return Path(found).absolute()

    prefix = cache.folder() / "torch"
    # An environment cannot be renamed into place, so a marker tells a whole one from a part.
    marker = prefix / ".complete"
    if not marker.exists():
        _install(prefix)
        marker.touch()
    return prefix / "bin" / "python"


def _install(prefix: Path) -> None:
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise cache.UnavailableError(
            "exporting needs PyTorch: install micromamba, or set TENON_TORCH_PYTHON to a Python "
            "that has torch, torchvision, timm, transformers, onnx and onnxscript"
        )
    print(f"installing PyTorch in {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    command = [micromamba, "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge", *PACKAGES]
    pip = [str(prefix / "bin" / "python"), "-m", "pip", "install", "-q", *PIP_PACKAGES]
    for step in (command, pip):
        if subprocess.run(step, stdout=sys.stderr, check=False).returncode != 0:
            raise cache.UnavailableError(f"{step[0]} could not install PyTorch in {prefix}")


if __name__ == "__main__":
    try:
        print(interpreter())
    except cache.UnavailableError as error:
        sys.exit(str(error))
