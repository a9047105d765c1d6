"""Brings users' arguments to the forms that the extension takes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Protocol, Self, TypeAlias, runtime_checkable

from tenon import _native
from tenon._context import context


@runtime_checkable
class Proto(Protocol):
    """An onnx.ModelProto, which Tenon takes without importing onnx."""

    def SerializeToString(self) -> bytes: ...
    @classmethod
    def FromString(cls, data: bytes, /) -> Self: ...


@runtime_checkable
class Loaded(Protocol):
    """A tenon.Model."""

    def _copy_handle(self) -> _native.Model: ...


Path: TypeAlias = str | os.PathLike[str]
PathOrBytes: TypeAlias = Path | bytes | bytearray | memoryview | Proto | Loaded


def model_source(model: PathOrBytes) -> _native.Source:
    if isinstance(model, str | os.PathLike):
        return context(), os.fsencode(model), True
    if isinstance(model, bytes | bytearray | memoryview):
        return context(), bytes(model), False
    if isinstance(model, Loaded):
        return context(), model._copy_handle(), False
    if isinstance(model, Proto):
        return context(), model.SerializeToString(), False
    raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")


def optional_path(path: Path | None) -> bytes | None:
    return None if path is None else os.fsencode(path)


def names(given: str | Iterable[str] | None) -> tuple[bytes, ...]:
    listed = [given] if isinstance(given, str) else given or []
    return tuple(str.encode(name, errors="surrogateescape") for name in listed)
