"""Feeding one model into another."""

import numpy as np
import onnx
import pytest
from onnx import helper

import command_line
import tenon
from command_line import failure
from oracle import assert_close
from surgery import dims, model_of, names, noise, results, saved


def layer(seed, rows=32, columns=32, opset=19, ir=9):
    listed = f", float[{rows}, {columns}] w" if ir < 4 else ""
    text = f"""g (float[N, {rows}] input{listed}) => (float[N, {columns}] output) {{
        [dense] t = MatMul(input, w)
        [act] output = Tanh(t)
    }}"""
    return model_of(text, opset, ir, w=noise(rows, columns, seed=seed))


def in_turn(first, second, x):
    return results(second, input=results(first, input=x)[0])


def test_models_whose_every_name_clashes():
    first, second = layer(1), layer(2)
    merged = tenon.merge(first, second, {"output": "input"})
    assert (names(merged.graph.input), names(merged.graph.output)) == (["input"], ["output"])
    assert dims(merged.graph.output[0]) == ["N", 32]
    assert_close(results(merged, input=noise(2, 32)), in_turn(first, second, noise(2, 32)))


@pytest.mark.parametrize("data", [(None, "w.bin"), ("w.bin", None), ("w.bin", "w.bin")])
def test_external_data_with_onnx_extendeds_flags(tmp_path, data):
    paths = []
    for seed, name in enumerate(data):
        (tmp_path / str(seed)).mkdir()
        paths.append(saved(layer(seed), tmp_path / str(seed) / "model.onnx", name))
    flags = ["--m1", paths[0], "--m2", paths[1], "-m", "output,input", "-v"]
    command_line.tenon("merge", *flags, "-o", paths[1])
    x = noise(2, 32)
    assert_close(results(paths[1], input=x), in_turn(layer(0), layer(1), x))
    assert_close(results(paths[0], input=x), results(layer(0), input=x))


def test_the_result_outlives_its_sources(tmp_path):
    paths = [saved(layer(i), tmp_path / f"{i}.onnx", f"{i}.bin") for i in range(2)]
    merged = tenon.merge(*paths, [("output", "input")]).copy()
    for path in tmp_path.iterdir():
        path.unlink()
    found = results(onnx.load_from_string(merged.to_bytes()), input=noise(2, 32))
    assert_close(found, in_turn(layer(0), layer(1), noise(2, 32)))


@pytest.mark.parametrize("old_comes_first", [True, False])
def test_the_older_opset_is_raised_and_keeps_its_meaning(old_comes_first):
    text = """g (float[2, 3, 4] input) => (float[2, 3, 4] output) {
        output = Softmax<axis = 1>(input)
    }"""
    models = [model_of(text, 11, 6), model_of(text, 18, 8)][:: 1 if old_comes_first else -1]
    merged = tenon.merge(*models, {"output": "input"})
    assert [opset.version for opset in merged.opset_import] == [18]
    assert_close(results(merged, input=noise(2, 3, 4)), in_turn(*models, noise(2, 3, 4)))


@pytest.mark.parametrize(("opset", "ir"), [(8, 3), (19, 9)])
def test_weights_that_an_old_file_lists_as_inputs(opset, ir):
    first, second = layer(1, opset=8, ir=3), layer(2, opset=opset, ir=ir)
    merged = tenon.merge(first, second, {"output": "input"})
    assert len(merged.graph.input) == (3 if merged.ir_version == 3 else 1)
    assert_close(results(merged, input=noise(2, 32)), in_turn(first, second, noise(2, 32)))


def test_a_loop_reads_the_joined_input():
    text = """g (float[N, 32] step) => (float[N, 32] total) {
        total = Loop(count, , step) <body = b (int64 i, bool go, float[N, 32] input)
            => (bool on, float[N, 32] output) { on = Identity(go) output = Add(input, step) }>
    }"""
    merged = tenon.merge(layer(1), model_of(text, count=np.int64(2)), {"output": "step"})
    (step,) = results(layer(1), input=noise(2, 32))
    assert_close(results(merged, input=noise(2, 32)), [3 * step])


def test_functions_of_one_name_keep_their_bodies():
    def calling(op, version):
        text = f"""g (float[3] input) => (float[3] output) {{ output = own.Outer(input) }}
            <domain: "own", opset_import: ["own" : {version}]>
            Outer (p) => (q) {{ q = own.Inner(p) }}
            <domain: "own", opset_import: ["" : 19]> Inner (p) => (q) {{ q = {op}(p) }}"""
        return model_of(text, imports=f', "own" : {version}')

    merged = tenon.merge(calling("Neg", 1), calling("Exp", 2), {"output": "input"})
    assert_close(results(merged, input=noise(3)), [np.exp(-noise(3))])


def test_one_output_feeds_two_inputs_of_which_one_passes_through():
    text = """g (float[N, 32] a, float[N, 32] b) => (float[N, 32] a, float[N, 32] sum) {
        sum = Add(a, b)
    }"""
    merged = tenon.merge(layer(1), model_of(text), [("output", "a"), ("output", "b")])
    assert names(merged.graph.output) == ["a", "sum"]
    (output,) = results(layer(1), input=noise(2, 32))
    assert_close(results(merged, input=noise(2, 32)), [output, 2 * output])


def test_what_is_not_joined_stays_apart():
    first, second = layer(1), layer(2)
    helper.set_model_props(first, {"same": "1", "author": "a"})
    helper.set_model_props(second, {"same": "1", "author": "b"})
    with pytest.warns(UserWarning, match="the second's") as notes:
        merged = tenon.merge(first, second)
    assert len(notes) == 3
    assert [dims(port) for port in merged.graph.input] == [["N", 32], ["N_1", 32]]
    properties = {entry.key: entry.value for entry in merged.metadata_props}
    assert properties == {"same": "1", "author": "a", "author_1": "b"}
    expected = results(first, input=noise(2, 32)) + results(second, input=noise(3, 32))
    assert_close(results(merged, input=noise(2, 32), input_1=noise(3, 32)), expected)


@pytest.mark.parametrize(
    ("second", "joins", "code", "message"),
    [
        (layer(2, rows=8), "output,input", 1, "float32[N, 32], but the input 'input' takes"),
        (model_of("g (int64[N, 32] i) => (int64[N, 32] i) {}"), "output,i", 1, "takes int64"),
        (layer(2), "ouput,input", 2, "nearest name is 'output'"),
        (layer(2), "output,input;output,input", 2, "fed twice"),
        (layer(2), "output", 2, "takes pairs"),
    ],
    ids=["shape", "type", "name", "twice", "syntax"],
)
def test_what_does_not_fit_is_named(tmp_path, second, joins, code, message):
    paths = [saved(model, tmp_path / f"{i}.onnx") for i, model in enumerate([layer(1), second])]
    assert message in failure("merge", *paths, "-m", joins, "-o", tmp_path / "out.onnx", code=code)
    assert not (tmp_path / "out.onnx").exists()


def test_unknown_operators_of_two_versions_are_refused():
    text = "g (float[3] input) => (float[3] output) { output = own.Odd(input) }"
    models = [model_of(text, imports=f', "own" : {version}') for version in (1, 2)]
    with pytest.raises(tenon.UnsupportedError, match="opset 1 to 2 of own"):
        tenon.merge(*models, {"output": "input"})
