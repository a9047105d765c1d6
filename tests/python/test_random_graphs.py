"""The engine against ONNX Runtime on seeded random graphs."""

import numpy as np
import pytest

import tenon
from oracle import assert_close, reference_session
from random_graphs import RandomGraph

GRAPHS_PER_TEST = 100


def check_graph(seed):
    graph = RandomGraph(seed)
    model = graph.model().SerializeToString()
    alone = tenon.InferenceSession(model, threads=1).run(None, graph.feeds)
    # Inputs are near 1, so a smaller result is what is left after cancellation.
    assert_close(alone, reference_session(model).run(None, graph.feeds), floor=0.1)
    together = tenon.InferenceSession(model, threads=3).run(None, graph.feeds)
    for found, wanted in zip(together, alone, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    "block", [*range(12), *(pytest.param(block, marks=pytest.mark.full) for block in range(12, 60))]
)
def test_random_graphs_match_onnxruntime(block):
    for seed in range(block * GRAPHS_PER_TEST, (block + 1) * GRAPHS_PER_TEST):
        try:
            check_graph(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
