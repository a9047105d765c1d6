"""The list of generators."""

import fnmatch
import functools
import importlib
import pkgutil
import random
from collections.abc import Callable
from dataclasses import dataclass

import onnx

from differential import generators
from differential.case import Case

NEWEST_OPSET = onnx.defs.onnx_opset_version()


@functools.cache
def schema_history():
    """(domain, operator) -> its schemas, oldest first."""
    history = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        history.setdefault((schema.domain, schema.name), []).append(schema)
    return history


@dataclass(frozen=True)
class Generator:
    family: str
    build: Callable[[Case], None]
    op: str | None
    domain: str
    since: int
    until: int | None
    weight: int

    @property
    def name(self):
        return ".".join(filter(None, [self.family, self.build.__name__, self.op]))

    def matches(self, pattern):
        names = [self.name, self.family, self.build.__name__, self.op or ""]
        return any(fnmatch.fnmatchcase(name, pattern) for name in names)

    def opsets(self):
        """The first opset of each version in range."""
        last = self.until or NEWEST_OPSET
        schemas = schema_history().get((self.domain, self.op))
        if not schemas:
            return [self.since] if self.domain else list(range(self.since, last + 1))
        starts = {max(schema.since_version, self.since) for schema in schemas}
        starts = sorted(start for start in starts if start <= last)
        current = [
            v for v in starts if not onnx.defs.get_schema(self.op, v, self.domain).deprecated
        ]
        return current or starts

    def case(self, seed):
        source = random.Random(f"{self.name} {seed}")
        case = Case(source, self.op, self.domain, source.choice(self.opsets()))
        self.build(case)
        return case


_registered = []


def generator(*ops, domain="", since=1, until=None, weight=1):
    """Registers a function for each operator, or once if there is none.

    `since` and `until` bound the opset, both inclusive. `weight` multiplies its share of a run.
    """

    def register(build):
        family = build.__module__.rpartition(".")[2]
        for op in ops or [None]:
            _registered.append(Generator(family, build, op, domain, since, until, weight))
        return build

    return register


def find_generators(patterns=()):
    """Those whose file, function, operator or full name matches a glob; all without one."""
    for module in pkgutil.iter_modules(generators.__path__):
        importlib.import_module(f"{generators.__name__}.{module.name}")
    found = [g for g in _registered if not patterns or any(map(g.matches, patterns))]
    return sorted(found, key=lambda g: g.name)
