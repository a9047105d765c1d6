"""Times Tenon against other engines and checks its outputs. Exits 1 if any fails to match."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence

from bench import agreement, arguments, comparisons, contest, machine, report, suite
from bench.cache import UnavailableError
from bench.engines import ONNXRUNTIME, TENON, Contender

USUAL_TIMING = contest.Timing(rounds=5, seconds=0.08)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    lists = {"--parts": comparisons.PARTS, "--rivals": comparisons.RIVALS, "--models": suite.SUITE}
    for option, known in lists.items():
        parser.add_argument(
            option,
            type=arguments.names_from(known),
            default=list(known),
            metavar="A,B",
            help=f"from {', '.join(known)} (default: all)",
        )
    arguments.add_contest_options(parser, USUAL_TIMING)
    return parser.parse_args()


def _unfit_parts() -> dict[str, str]:
    """The parts that mean nothing on this processor, and why."""
    unfit, features = {}, machine.features()
    if not features & {"avx512_bf16", "amx_bf16", "bf16"}:
        unfit["bf16"] = "the processor has no bf16 products"
    if "avx512f" not in features:
        unfit["avx2"] = "the processor has no AVX-512 to compare with"
    return unfit


def _available(names: Sequence[str], skipped: dict[str, str]) -> list[suite.Entry]:
    """Fills the cache before any timing starts."""
    for name in names:
        try:
            suite.SUITE[name].model.path_with_logits()
        except UnavailableError as error:
            skipped[name] = str(error)
    return [suite.SUITE[name] for name in names if name not in skipped]


def _measure(results: report.Report, entries: Sequence[suite.Entry]) -> None:
    """Parts that need the same workload share one contest."""
    contests: dict[tuple[str, int], list[Contender]] = defaultdict(list)
    for each in results.comparisons:
        contests[each.variant, each.subject.threads] += [each.subject, each.rival]
    for (variant, threads), contenders in contests.items():
        for entry in [suite.ONE_NODE] if variant == suite.BARE_CALL else entries:
            if (workload := entry.variant(variant)) is None:
                continue
            print(f"{entry.name}: {variant}, {comparisons.on_threads(threads)}", file=sys.stderr)
            measured = contest.hold_in_new_processes(
                contenders, workload, results.timing, entry.model.judged_parts, entry.model.bound
            )
            results.measurements.append(report.Measurement(entry, variant, measured))


def _measure_agreement(results: report.Report, names: Sequence[str], threads: int) -> None:
    for name in (name for name in agreement.MODELS if name in names):
        print(f"{name}: top classes in bf16", file=sys.stderr)
        try:
            results.other_figures.append(agreement.measure(name, threads))
        except UnavailableError as error:
            results.skipped[f"agreement of {name}"] = str(error)


def main() -> int:
    options = _parse_arguments()
    skipped = {part: why for part, why in _unfit_parts().items() if part in options.parts}
    parts = [part for part in options.parts if part not in skipped]
    chosen = comparisons.select(parts, options.rivals, options.threads)
    arguments.require_modules({TENON, ONNXRUNTIME, *(each.rival.engine for each in chosen)})

    timing = contest.Timing(options.rounds, options.seconds)
    results = report.Report(chosen, timing, machine.describe(), skipped=skipped)
    needs_suite = any(each.variant != suite.BARE_CALL for each in chosen)
    _measure(results, _available(options.models, skipped) if needs_suite else [])
    if "agreement" in parts:
        _measure_agreement(results, options.models, max(options.threads))

    print(report.as_markdown(results))
    if options.json:
        options.json.write_text(report.as_json(results))
    return 0 if results.is_sound() else 1


if __name__ == "__main__":
    sys.exit(main())
