"""Random models made for one sample: setting the batch free is either right or refused."""

import subprocess

import numpy as np
import onnx
import pytest

import command_line
from graph_builder import Builder
from oracle import assert_close
from surgery import dims, noise, results


def random_factors(random, count):
    shape = [1] * random.integers(1, 5)
    for prime in (2, 3, 5, 7):
        while count % prime == 0:
            shape[random.integers(len(shape))] *= prime
            count //= prime
    shape[-1] *= count
    return shape


def random_step(g, random, x, like):
    """Adds nodes after `x`, which is shaped as `like`. Returns the same pair for their result."""
    axis = int(random.integers(like.ndim))
    size = like.shape[axis]
    match random.integers(14):
        case 0 | 1 | 2:
            shape = random_factors(random, like.size)
            if random.random() < 0.3:
                shape[random.integers(len(shape))] = -1
            return g("Reshape", x, np.int64(shape)), like.reshape(shape)
        case 3 | 4:
            order = random.permutation(like.ndim).tolist()
            return g("Transpose", x, perm=order), like.transpose(order)
        case 5:
            return g("Softmax", x, axis=axis), like
        case 6:
            return g("Sub", x, g("ReduceMean", x, np.int64([axis]))), like
        case 7:
            return g("Mul", x, noise(*like.shape[axis:])), like
        case 8:
            other = x if random.random() < 0.5 else noise(*like.shape)
            return g("Concat", other, x, axis=axis), np.concatenate([like, like], axis)
        case 9:
            start = int(random.integers(size))
            lists = [np.int64([number]) for number in (start, size, axis)]
            return g("Slice", x, *lists), like.take(range(start, size), axis)
        case 10:
            weight = noise(like.shape[-1], 2)
            return g("MatMul", x, weight), like @ weight
        case 11:
            rows = int(np.prod(like.shape[:axis]))
            return g("Flatten", x, axis=axis), like.reshape(rows, -1)
        case 12:
            repeats = [1 + (i == axis) for i in range(like.ndim)]
            return g("Tile", x, np.int64(repeats)), np.tile(like, repeats)
    shape = [3 if i == axis and size == 1 else extent for i, extent in enumerate(like.shape)]
    return g("Expand", x, np.int64(shape)), np.broadcast_to(like, shape)


def random_model(seed):
    random = np.random.default_rng(seed)
    g, like = Builder(), noise(1, *random_factors(random, 24))
    x, shape = g.input(like), like.shape
    for _ in range(random.integers(1, 7)):
        x, like = random_step(g, random, x, like)
    y = g("Reshape", x, np.int64([1, like.size]))
    model = onnx.load_from_string(g.model(y))
    model.graph.input[0].CopyFrom(command_line.value("input0", shape=shape))
    model.graph.output[0].CopyFrom(command_line.value(y, shape=[1, like.size]))
    return model


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 1000), marks=[pytest.mark.full, pytest.mark.heavy])]
)
def test_each_sample_gets_its_own_result(tmp_path, seeds):
    path, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    freed = 0
    for seed in seeds:
        model = random_model(seed)
        onnx.save(model, path)
        _, *others = dims(model.graph.input[0])
        shape = ",".join([f"input0={'N' if seed % 2 else 3}", *map(str, others)])
        command = [command_line.TENON, "convert", path, "-o", output, "--shape", shape]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            assert done.returncode == 1, seed
            assert "cannot take that shape" in done.stderr, seed
            assert "node '" in done.stderr, seed
            continue
        x = noise(3, *others)
        expected = np.concatenate([results(model, input0=sample[None])[0] for sample in x])
        assert_close(results(output, input0=x), [expected], floor=1.0)
        freed += 1
    assert freed > len(seeds) / 2
