"""The calls that make up one timed run. An engine's process imports this, so it stays light."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.samples import Feeds

Run = Callable[[Feeds], Sequence[Any]]


@dataclass(frozen=True)
class Workload:
    model: Path
    calls: Sequence[Feeds]
    # Inputs that, after the first call, take the previous call's outputs from the second on.
    carried: Sequence[str] = ()
    # A copy of the model whose last output is what enters its softmax.
    model_with_logits: Path | None = None

    def play(self, run: Run) -> Iterator[Sequence[Any]]:
        """Makes the calls in turn, and yields each one's outputs other than the carried."""
        state: Feeds = {}
        for feeds in self.calls:
            outputs = run(feeds | state)
            state = dict(zip(self.carried, outputs[1:], strict=False))
            yield outputs[:1] if self.carried else outputs
