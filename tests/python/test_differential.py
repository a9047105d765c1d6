"""A slice of the differential test; `make differential` runs more."""

import itertools

import pytest

from differential.registry import find_generators
from differential.runner import failure_text, run_cases, schedule

GENERATORS = find_generators()
TURNS = 25


@pytest.mark.parametrize("family", sorted({generator.family for generator in GENERATORS}))
def test_random_cases_match_an_oracle(family):
    generators = [generator for generator in GENERATORS if generator.family == family]
    count = TURNS * sum(generator.weight for generator in generators)
    results = list(run_cases(list(itertools.islice(schedule(generators), count))))
    failures = [failure_text(*result) for result in results if result[2].failure]
    assert len(results) == count
    assert not failures, "\n".join(failures[:3])
