"""Whole commands: their time, their memory, and the Python tools that they are measured against."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from bench import cache

Command = Sequence[str | Path]

RIVALS = ("onnx-extended==0.5.0", "onnxslim==0.1.99", "onnxsim==0.8.1", "onnxruntime", "pandas")
FEWEST_TURNS, MOST_TURNS, SECONDS = 3, 41, 2.0
LONG_TURN_SECONDS = 10


def rival_python() -> Path:
    """An environment of their own, since they choose their own versions of onnx."""
    prefix = cache.folder() / "rivals"
    marker = prefix / ".complete"
    python = prefix / "bin" / "python"
    if not marker.exists() or marker.read_text() != " ".join(RIVALS):
        subprocess.run([sys.executable, "-m", "venv", "--clear", prefix], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *RIVALS], check=True)
        marker.write_text(" ".join(RIVALS))
    return python


def run(command: Command, folder: Path) -> float:
    """The seconds that it takes in `folder`, which is emptied first."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = time.perf_counter()
    subprocess.run(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return time.perf_counter() - start


def take_turns(commands: Sequence[Command], folder: Path) -> list[float]:
    """Each command's median, after a turn that fills the page cache. A long turn is enough."""
    first = [run(command, folder) for command in commands]
    if sum(first) > LONG_TURN_SECONDS:
        return first
    turns = min(max(int(SECONDS / sum(first)), FEWEST_TURNS), MOST_TURNS)
    times = [[run(command, folder) for command in commands] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_megabytes(command: Command, folder: Path) -> float:
    """Through GNU time: a child of this process would report this one's peak."""
    run(["time", "--format=%M", "--output=peak.txt", *command], folder)
    return int((folder / "peak.txt").read_text()) / 1024
