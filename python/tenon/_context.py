"""The library's context, which sessions share so that they share one pool of threads.

A context that is in use cannot change, so each change to the users' operators makes a new one.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from typing import Self

from tenon import _native

_registrations: tuple[Registration, ...] = ()
_changing = threading.Lock()


@functools.lru_cache(maxsize=4)
def _context_for(
    forced_isa: str | None, registrations: tuple[Registration, ...]
) -> _native.Context:
    made = _native.create_context()
    for registration in registrations:
        registration._register(made)
    return made


def _context_with(registrations: tuple[Registration, ...]) -> _native.Context:
    # A context reads TENON_ISA once, so each value needs its own.
    return _context_for(os.environ.get("TENON_ISA"), registrations)


def context() -> _native.Context:
    return _context_with(_registrations)


class Registration:
    """Operators that everything opened from now on knows, until `remove` or the end of a `with`.

    Sessions and models that are already open keep the operators that they were opened with.
    """

    def __init__(self, register: Callable[[_native.Context], None]) -> None:
        global _registrations
        self._register = register
        with _changing:
            _context_with((*_registrations, self))  # Raises if the definition is faulty.
            _registrations = (*_registrations, self)

    def remove(self) -> None:
        global _registrations
        with _changing:
            _registrations = tuple(other for other in _registrations if other is not self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def get_isa() -> str:
    """The kernels that a new session would use: "avx512", "avx2", "neon" or "plain"."""
    return _native.context_isa(context())
