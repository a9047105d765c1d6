"""A long run, with a table of what it found per operator."""

import argparse
import itertools
import sys
from collections import Counter, defaultdict

from differential.judge import REMARKS, describe
from differential.registry import find_generators
from differential.runner import failure_text, run_cases, schedule

COLUMNS = ["cases", "failed", *REMARKS]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    add = parser.add_argument
    add("--cases", type=int, default=1000, help="how many in all")
    add("--only", action="append", default=[], metavar="NAME", help="file, function or operator")
    add("--first-seed", type=int, default=0)
    add("--failures", type=int, default=1, help="how many to show in full per generator")
    add("--remarks", action="store_true", help="explain each count in the table's other columns")
    add("--show", action="store_true", help="print every case")
    return parser.parse_args()


def print_table(counts):
    """A row for each operator with something to report, then the totals."""
    rows = {name: row for name, row in sorted(counts.items()) if len(row) > 1}
    rows["total"] = sum(counts.values(), Counter())
    width = max(map(len, rows))
    print(" " * width, *(f"{column:>7}" for column in COLUMNS), sep="  ")
    for name, row in rows.items():
        print(name.ljust(width), *(f"{row[c]:>{max(len(c), 7)}}" for c in COLUMNS), sep="  ")


def main():
    arguments = parse_arguments()
    generators = find_generators([p for names in arguments.only for p in names.split(",")])
    if not generators:
        sys.exit(f"no generator matches {', '.join(arguments.only)}")
    jobs = list(itertools.islice(schedule(generators, arguments.first_seed), arguments.cases))
    counts, failures = defaultdict(Counter), Counter()
    for generator, seed, verdict in run_cases(jobs):
        row = counts[generator.op or generator.name]
        row.update(["cases", *verdict.remarks])
        if arguments.show:
            print(describe(generator.case(seed)))
        if arguments.remarks:
            for remark, details in verdict.remarks.items():
                print(f"{generator.name} {seed}: {remark}: {details}")
        if verdict.failure:
            row["failed"] += 1
            failures[generator] += 1
            if failures[generator] <= arguments.failures:
                print(failure_text(generator, seed, verdict), flush=True)
            else:
                print(f"FAILED: {generator.name} {seed}: {verdict.failure.splitlines()[0]}")
    print_table(counts)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
