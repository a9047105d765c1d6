"""A model: where it comes from, seeded inputs for it, and how its outputs are judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import accuracy, cache, sources
from bench.samples import Array, Feeds

Sizes = tuple[int, ...]

TIMED_CASE = "batch1"


@dataclass(frozen=True)
class Model:
    name: str
    origin: str
    source: sources.Source
    # Called with a generator and a case's sizes.
    make_feeds: Callable[..., Feeds]
    # Case name to sizes, batch first. Holds only cases that the model's file allows.
    cases: Mapping[str, Sizes]
    # The value that enters a final softmax, which would hide errors in the unlikely classes.
    logits: str | None = None
    # Cuts outputs into the pieces to judge, so that large scores cannot hide errors in boxes.
    judged_parts: Callable[[Sequence[Array]], list[Array]] = list
    bound: float = accuracy.FLOAT32_BOUND

    def path(self) -> Path:
        """Gets or builds the model on first use. May raise UnavailableError."""
        return cache.model_file(self.name, self.source)

    def path_with_logits(self) -> Path:
        """A copy whose last output is the logits; path() itself if no softmax hides them."""
        if self.logits is None:
            return self.path()
        source = sources.with_extra_output(self.path(), self.logits)
        return cache.model_file(f"{self.name}.logits", source)

    def feeds(self, case: str = TIMED_CASE) -> Feeds:
        return self.feeds_at(self.cases[case])

    def feeds_at(self, sizes: Sizes) -> Feeds:
        return self.make_feeds(np.random.default_rng(sizes), *sizes)
