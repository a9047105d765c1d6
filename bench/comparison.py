"""Compares the engines on one model, alternating so that a drifting machine slows them alike."""

import statistics
from dataclasses import dataclass, field

from bench import accuracy, engines, trial


@dataclass
class Comparison:
    """One model at one thread count. The dictionaries are keyed by engine."""

    model: str
    threads: int
    round_ms: dict[str, list[float]] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    # Tenon's worst error against the oracle in any round.
    error: float = 0.0
    failure: str | None = None

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.round_ms[engine])

    def ratio(self, rival: str) -> float:
        """Above 1 where Tenon is faster."""
        return self.median_ms(rival) / self.median_ms(engines.SUBJECT)

    def passed(self) -> bool:
        return self.failure is None and self.error <= accuracy.FLOAT32_BOUND


def compare(model: str, threads: int, rounds: int, seconds: float) -> Comparison:
    comparison = Comparison(model, threads)
    order = list(engines.ENGINES)
    for _ in range(rounds):
        outputs = {}
        for engine in order:
            try:
                result = trial.run_isolated(trial.Trial(engine, model, threads, seconds))
            except trial.TrialError as error:
                return Comparison(model, threads, failure=f"{engine}: {error}")
            comparison.round_ms.setdefault(engine, []).append(result.median_ms)
            comparison.versions[engine] = result.engine_version
            outputs[engine] = result.judged_outputs
        round_error = accuracy.worst_error(outputs[engines.SUBJECT], outputs[engines.ORACLE])
        comparison.error = max(comparison.error, round_error)
        # No engine should always go first.
        order.reverse()
    return comparison
