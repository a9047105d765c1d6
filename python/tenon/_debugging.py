"""The commands `tenon compare` and `tenon store`, as functions."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from tenon import _arguments, _native
from tenon._arguments import Path, optional_path
from tenon._commands import Inputs, JobOptions, job_fields
from tenon._errors import ArgumentError
from tenon._model import ModelLike, load, own_handle


@dataclass(frozen=True)
class OutputDifference:
    """Over all samples. An error is infinite where shapes, strings, NaNs or infinities differ."""

    name: str
    second_name: str | None
    absolute_error: float
    relative_error: float  # Over the output's largest magnitude.
    norm_error: float
    tolerance: float  # On the absolute error, in the sample that came off worst.
    element_count: int
    unequal_count: int
    row_count: int
    changed_row_count: int  # Rows of scores with another top class.
    mismatch: str | None
    matches: bool


@dataclass(frozen=True)
class SampleDifference:
    sample: str
    output: str
    absolute_error: float
    relative_error: float
    matches: bool


@dataclass(frozen=True)
class ClassChange:
    sample: str
    output: str
    row: int
    first_class: int
    second_class: int
    first_label: str | None
    second_label: str | None


@dataclass(frozen=True)
class LayerDifference:
    """The errors are Euclidean norms over the first model's."""

    position: int
    node: str
    op_type: str
    value: str
    accumulated_error: float
    own_error: float  # With the layer reading the first model's values.
    effect: float  # Of the own error alone on the outputs.
    is_estimated: bool


@dataclass(frozen=True)
class Comparison:
    matches: bool
    sample_count: int
    failed_count: int  # Further samples, which could not be read or run.
    outputs: list[OutputDifference]
    worst_samples: list[SampleDifference]
    class_changes: list[ClassChange]
    layers: list[LayerDifference]  # By descending effect; empty unless asked for.

    def __bool__(self) -> bool:
        return self.matches


def _job(inputs: Inputs, options: JobOptions, *refused: str) -> tuple[Any, ...]:
    if given := options.keys() & {"profile", *refused}:
        raise TypeError(f"unexpected keyword argument {min(given)!r}")
    return job_fields("", inputs, options)


def compare(
    first: ModelLike,
    second: ModelLike,
    inputs: Inputs = (),
    *,
    atol: float | None = None,
    rtol: float | None = None,
    worst: int = 0,
    labels: Path | None = None,
    layers: bool = False,
    reruns: int = 0,
    **options: Unpack[JobOptions],
) -> Comparison:
    """Runs both models on the same inputs. It is no exception that their results differ.

    An output may be off by `atol + rtol * its largest magnitude`. Without either, the tolerance
    suits the models' precision.
    """
    matches, sample_count, failed_count, outputs, samples, changes, ranked = _native.compare(
        own_handle(first),
        own_handle(second),
        _job(inputs, options),
        atol is not None or rtol is not None,
        atol or 0,
        rtol or 0,
        worst,
        optional_path(labels),
        layers,
        reruns,
    )
    return Comparison(
        matches,
        sample_count,
        failed_count,
        [OutputDifference(*fields) for fields in outputs],
        [SampleDifference(*fields) for fields in samples],
        [ClassChange(*fields) for fields in changes],
        [LayerDifference(*fields) for fields in ranked],
    )


def _store(
    model: ModelLike,
    job: tuple[Any, ...],
    out: Path,
    runtime: str,
    providers: str | Iterable[str],
    on_test: Callable[[str], object] | None,
) -> list[tuple[str, Any]]:
    outputs: list[tuple[str, Any]] = []
    listed = providers if isinstance(providers, str) else ",".join(providers)
    _native.store(own_handle(model), job, os.fsencode(out), runtime, listed, on_test, outputs)
    return outputs


def store(
    model: ModelLike,
    inputs: Inputs = (),
    out: Path = ".",
    *,
    runtime: str = "CReferenceEvaluator",
    providers: str | Iterable[str] = "CPU",
    on_test: Callable[[str], object] | None = None,
    **options: Unpack[JobOptions],
) -> dict[str, Any]:
    """Saves each node, with its inputs and outputs, as a test in `out`. Returns the outputs."""
    job = _job(inputs, options, "outputs", "precision", "state")
    return dict(_store(model, job, out, runtime, providers, on_test))


def _as_input(given: Any, spare_path: str) -> Any:
    """The sample reader takes a TensorProto from a file."""
    if not isinstance(given, _arguments.Proto):
        return given
    with open(spare_path, "wb") as file:
        file.write(given.SerializeToString())
    return spare_path


def store_intermediate_results(
    model: ModelLike,
    inputs: Sequence[Any],
    out: Path = ".",
    runtime: str | type = "CReferenceEvaluator",
    providers: str | Iterable[str] = "CPU",
    verbose: int = 0,
) -> list[Any]:
    """onnx-extended's `store`. `inputs` has specs, paths, arrays or TensorProtos, in order."""
    loaded = load(model)
    names = [value.name for value in loaded.graph.inputs if not value.is_weight]
    if len(inputs) > len(names):
        raise ArgumentError(f"{len(inputs)} inputs are given, and the model's inputs are {names}")
    on_test = (lambda name: print(name, file=sys.stderr)) if verbose else None
    with tempfile.TemporaryDirectory() as folder:
        named = {
            names[i]: _as_input(given, os.path.join(folder, f"{i}.pb"))
            for i, given in enumerate(inputs)
        }
        name = runtime if isinstance(runtime, str) else runtime.__name__
        outputs = _store(loaded, _job(named, {}), out, name, providers, on_test)
    return [value for _, value in outputs]
