"""The folder, outside the repository, that holds what is slow to download or build."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parent.parent


class UnavailableError(Exception):
    """A model cannot be had on this machine. The message says why and what to do about it."""


def folder() -> Path:
    return Path(os.environ.get("TENON_CACHE") or "~/.cache/tenon").expanduser().absolute()


def file(name: str, write: Callable[[Path], object]) -> Path:
    """Returns the cached file, first calling `write` to make it if it is missing."""
    path = folder() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # A rename within one file system keeps an interrupted build from leaving half a file.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
            partial = Path(scratch) / path.name
            write(partial)
            partial.replace(path)
    return path


def model_file(name: str, write: Callable[[Path], object]) -> Path:
    return file(f"models/{name}.onnx", write)
