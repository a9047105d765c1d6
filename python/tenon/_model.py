"""Loading and saving models."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from typing import Any, TypeAlias

from tenon import _arguments, _native
from tenon._graph import Graph


@dataclass(frozen=True)
class ModelMetadata:
    """What a model's file says about itself."""

    custom_metadata_map: dict[str, str]
    ir_version: int
    version: int
    producer_name: str
    producer_version: str
    domain: str
    description: str
    graph_name: str
    graph_description: str


def metadata_from(summary: _native.Summary) -> ModelMetadata:
    return ModelMetadata(dict(summary[0]), *summary[1:])


class Model:
    """An ONNX model. Get one from `load`."""

    def __init__(self, handle: _native.Model) -> None:
        self._handle = handle
        # The library lets one thread at a time work on a model.
        self._lock = threading.RLock()

    @property
    def metadata(self) -> ModelMetadata:
        with self._lock:
            return metadata_from(_native.model_summary(self._handle))

    @property
    def graph(self) -> Graph:
        """The nodes, values and weights, to read and change."""
        return Graph(_native.model_graph(self._handle), self._handle, self._lock)

    def save(self, path: _arguments.Path) -> None:
        """Writes the model whole or not at all. `path` may be the file that was loaded."""
        with self._lock:
            _native.save_model(self._handle, os.fsencode(path))

    def to_bytes(self) -> bytes:
        """The protobuf, with every weight inside. `onnx.load_from_string` reads it."""
        with self._lock:
            return _native.model_bytes(self._handle)

    def copy(self) -> Model:
        """The two share their weights, so this is cheap, and can be changed apart."""
        return Model(self._copy_handle())

    def _copy_handle(self) -> _native.Model:
        with self._lock:
            return _native.copy_model(self._handle)


ModelLike: TypeAlias = Model | _arguments.PathOrBytes


def load(path_or_bytes: _arguments.PathOrBytes) -> Model:
    """Reads a model's structure. The weights of a file are mapped, not read."""
    return Model(_native.load_model(_arguments.model_source(path_or_bytes)))


def own_handle(model: ModelLike) -> _native.Model:
    """A model that no one else sees, for a command to read or change."""
    return load(model)._handle


def give_back(handle: _native.Model, given: ModelLike, output: _arguments.Path | None) -> Any:
    """Saves a command's result if asked, and returns it in the form that the model was given in.

    A path gives a `Model`.
    """
    model = Model(handle)
    if output is not None:
        model.save(output)
    if isinstance(given, _arguments.Proto):
        return type(given).FromString(model.to_bytes())
    return model.to_bytes() if isinstance(given, bytes | bytearray | memoryview) else model
