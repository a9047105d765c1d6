"""`convert --rename` and `--set`."""

import numpy as np
import pytest

import tenon
from oracle import assert_close
from surgery import model_of, names, noise, results

A, B, YES = noise(3), noise(3, seed=1), np.array(True)


def branching():
    text = """g (float[3] a, float[3] b, bool c) => (float[3] y) <float[3] t> {
        t = Sub(a, b)
        y = If(c) <
            then_branch = yes () => (float[3] inner) { inner = Mul(t, w) },
            else_branch = no () => (float[3] inner) { inner = Add(a, w) }>
    }"""
    return model_of(text, w=noise(3, seed=2))


def test_any_value_is_renamed_wherever_it_is_read():
    renamings = {"a": "first", "t": "difference", "w": "scale", "inner": "result", "y": "out"}
    changed = tenon.convert(branching(), rename=renamings)
    graph = changed.graph
    assert names([*graph.input, *graph.output]) == ["first", "b", "c", "out"]
    assert names([*graph.initializer, *graph.value_info]) == ["scale", "difference"]
    assert [branch.g.output[0].name for branch in graph.node[1].attribute] == ["result"] * 2
    assert_close(results(changed, first=A, b=B, c=YES), results(branching(), a=A, b=B, c=YES))


def test_two_values_swap_their_names():
    changed = tenon.convert(branching(), rename={"a": "b", "b": "a"})
    assert names(changed.graph.input) == ["b", "a", "c"]
    assert_close(results(changed, b=A, a=B, c=YES), results(branching(), a=A, b=B, c=YES))


@pytest.mark.parametrize(
    ("renamings", "message"),
    [
        ({"a": "t"}, "has a value of that name"),
        ({"a": "inner"}, r"inside node .* \(If\)"),
        ({"inner": "w"}, "has a value of that name"),
        ({"a": "x", "b": "x"}, "cannot both become"),
        ({"aa": "x"}, "nearest names are 'a'"),
    ],
)
def test_a_bad_renaming_is_refused(renamings, message):
    with pytest.raises(tenon.ArgumentError, match=message):
        tenon.convert(branching(), rename=renamings)


def test_inputs_are_frozen():
    changed = tenon.convert(branching(), set={"b": B, "c": YES})
    assert names(changed.graph.input) == ["a"]
    assert_close(results(changed, a=A), results(branching(), a=A, b=B, c=YES))


@pytest.mark.parametrize("ir", [3, 9])
def test_a_listed_weight_takes_the_new_value(ir):
    model = model_of("g (float[3] x, float[3] w) => (float[3] y) { y = Add(x, w) }", 8, ir, w=A)
    changed = tenon.convert(model, set={"w": B}, check=False)
    assert (names(changed.graph.input), names(changed.graph.initializer)) == (["x"], ["w"])
    assert_close(results(changed, x=A), [A + B])


@pytest.mark.parametrize("value", [noise(4), noise(0), noise(1, 3), np.int64([1, 2, 3])])
def test_a_frozen_value_must_suit_the_input(value):
    with pytest.raises(tenon.InputError, match=r"'b' is float32\[3\]"):
        tenon.convert(branching(), set={"b": value})
