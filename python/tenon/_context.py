"""The library's context, which sessions share so that they share one pool of threads."""

from __future__ import annotations

import functools
import os

from tenon import _native


@functools.cache
def _context_for(forced_isa: str | None) -> _native.Context:
    return _native.create_context()


def context() -> _native.Context:
    # A context reads TENON_ISA once, so each value needs its own.
    return _context_for(os.environ.get("TENON_ISA"))


def get_isa() -> str:
    """The kernels that a new session would use: "avx512", "avx2", "neon" or "plain"."""
    return _native.context_isa(context())
