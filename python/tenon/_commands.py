"""The commands `tenon run` and `tenon bench`, as functions."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np

from tenon import _arguments, _native
from tenon._arguments import Path, optional_path
from tenon._context import context
from tenon._errors import InputError

# What -i takes, once or several times; or, by input name, an array or what -i takes after "NAME=".
Inputs: TypeAlias = Path | Sequence[Path] | Mapping[str, Any]
Pairs: TypeAlias = tuple[tuple[str, Any], ...]


class JobOptions(TypedDict, total=False):
    """The keywords that `run` and `bench` share. All but `samples` are the command's flags."""

    samples: Iterable[Mapping[str, Any]]
    outputs: str | Iterable[str]
    threads: int
    precision: str
    profile: Path
    state: Mapping[str, str]  # From an output to the input that it feeds.
    seed: int
    size: int | tuple[int, int]  # Width and height.
    resize: Literal["stretch", "crop", "letterbox", "keep-aspect"]
    bgr: bool
    mean: float | Sequence[float]
    std: float | Sequence[float]
    fill: float


class RankedClass(NamedTuple):
    position: int
    score: float
    label: str | None


@dataclass(frozen=True, eq=False)
class OutputResult:
    array: Any  # As InferenceSession.run gives it.
    minimum: float  # These three cover the finite elements.
    maximum: float
    mean: float
    non_finite_count: int
    file: str | None
    classes: list[list[RankedClass]]  # For each row, best first; empty unless ranking was asked.


@dataclass(frozen=True, eq=False)
class SampleResult:
    name: str | None  # A file's path below its folder, or the number of one of `samples`.
    path: str | None
    error: str | None  # Why there are no outputs.
    outputs: dict[str, OutputResult]


class TensorShape(NamedTuple):
    type: str
    shape: tuple[int, ...]


class NodeLabel(NamedTuple):
    name: str
    op_type: str


@dataclass(frozen=True)
class BenchStep:
    kernel: str
    nodes: list[NodeLabel]
    output: TensorShape
    median_ms: float
    share: float


@dataclass(frozen=True)
class BenchResult:
    inputs: dict[str, TensorShape]
    steps: list[BenchStep]  # The slowest ones, slowest first.
    total_step_count: int
    isa: str
    threads: int
    load_ms: float
    first_run_ms: float
    runs: int
    median_ms: float
    mean_ms: float
    minimum_ms: float
    p90_ms: float
    maximum_ms: float


def _split_inputs(inputs: Inputs) -> tuple[tuple[bytes, ...], Pairs]:
    """Those for the sample reader to parse, and those that are in memory."""
    if not isinstance(inputs, Mapping):
        listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        return tuple(map(os.fsencode, listed)), ()
    texts = {name: value for name, value in inputs.items() if isinstance(value, str | os.PathLike)}
    return (
        tuple(os.fsencode(f"{name}={os.fspath(value)}") for name, value in texts.items()),
        tuple(pair for pair in inputs.items() if pair[0] not in texts),
    )


def _sample_pairs(samples: Iterable[Mapping[str, Any]]) -> Iterator[Pairs]:
    for number, sample in enumerate(samples):
        if not isinstance(sample, Mapping):
            raise TypeError(f"sample {number} is a {type(sample).__name__}, not a dict of arrays")
        # The library would take an empty sample for the end.
        if not sample:
            raise InputError(f"sample {number} has no inputs")
        yield tuple(sample.items())


def job_fields(model: Path, inputs: Inputs, options: JobOptions) -> tuple[Any, ...]:
    """The fields that native/job.c parses."""
    if unknown := options.keys() - JobOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    size = options.get("size", 0)
    image = (
        size if isinstance(size, Sequence) else (size, size),
        options.get("resize", "stretch"),
        options.get("bgr", False),
        tuple(np.ravel(options.get("mean", ()))),
        tuple(np.ravel(options.get("std", ()))),
        options.get("fill", 0.0),
    )
    samples = options.get("samples")
    return (
        context(),
        os.fsencode(model),
        options.get("threads", 0),
        _arguments.names(options.get("outputs")),
        options.get("precision", "f32"),
        optional_path(options.get("profile")),
        *_split_inputs(inputs),
        None if samples is None else _sample_pairs(samples),
        _arguments.names([f"{out}={into}" for out, into in options.get("state", {}).items()]),
        image,
        options.get("seed", 0),
        logging.getLogger("tenon").info,
    )


def _output_result(*fields: Any) -> OutputResult:
    array, minimum, maximum, mean, non_finite_count, file, rows = fields
    classes = [[RankedClass(*ranked) for ranked in row] for row in rows]
    return OutputResult(array, minimum, maximum, mean, non_finite_count, file, classes)


def run(
    model: Path,
    inputs: Inputs = (),
    *,
    batch: int = 1,
    top: int = 0,
    labels: Path | None = None,
    output_folder: Path | None = None,
    on_result: Callable[[SampleResult], object] | None = None,
    **options: Unpack[JobOptions],
) -> list[SampleResult]:
    """Runs a model on every sample, and returns the results or else hands each to `on_result`.

    A sample from a folder or from `samples` that cannot be run is passed over, and InputError is
    raised at the end. Use `on_result` to keep the other results in that case.
    """
    results: list[SampleResult] = []
    deliver = on_result or results.append

    def receive(name: str | None, path: str | None, error: str | None, outputs: Any) -> None:
        by_name = {output: _output_result(*fields) for output, *fields in outputs}
        deliver(SampleResult(name, path, error, by_name))

    job = job_fields(model, inputs, options)
    _native.run(job, batch, top, optional_path(labels), optional_path(output_folder), receive)
    return results


def bench(
    model: Path,
    inputs: Inputs = (),
    *,
    warmup: int = 0,
    runs: int = 0,
    seconds: float = 0,
    steps: int = 0,
    **options: Unpack[JobOptions],
) -> BenchResult:
    """Times a model on the first sample. A number left at 0 takes the command's default."""
    job = job_fields(model, inputs, options)
    shapes, slowest, *figures = _native.bench(job, warmup, runs, seconds, steps)
    return BenchResult(
        {name: TensorShape(*shape) for name, shape in shapes},
        [
            BenchStep(kernel, [NodeLabel(*node) for node in nodes], TensorShape(*output), *times)
            for kernel, nodes, output, *times in slowest
        ],
        *figures,
    )
