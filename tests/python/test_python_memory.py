"""Who owns an array's memory, what is copied, and what is left behind."""

import contextlib
import ctypes
import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import tenon
from python_models import ARITHMETIC, parse
from single_nodes import node_model

A = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(("element", "dtype"), [("float", "float32"), ("bfloat16", "bfloat16")])
def test_contiguous_input_is_not_copied(element, dtype):
    """The input is in memory that cannot be read, and the model needs only its shape."""
    program = f"""
import mmap, sys, ml_dtypes, numpy, tenon
x = numpy.frombuffer(mmap.mmap(-1, 4096, prot=0), "{dtype}", 1000)
print(tenon.InferenceSession(sys.stdin.buffer.read()).run(None, {{"x": x}})[0])
"""
    model = parse(f"g ({element}[N] x) => (int64[1] y) {{ y = Shape(x) }}")
    assert subprocess.check_output([sys.executable, "-c", program], input=model) == b"[1000]\n"


def test_numpy_allocates_no_memory_for_an_output():
    session = tenon.InferenceSession(ARITHMETIC)
    a = np.ones((100_000, 3), np.float32)
    tracemalloc.start()
    try:
        session.run(None, {"a": a, "b": a})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < a.nbytes / 10


def test_outputs_are_writable_and_belong_to_the_caller():
    session = tenon.InferenceSession(
        parse("""g (float[2] x) => (float[2] same, float[2] first, float[2] second, float[2] w)
        <float[2] w = {5, 6}> {
            same = Identity(x)
            first = Add(x, w)
            second = Identity(first)
        }""")
    )
    x = np.array([1, 2], np.float32)
    for index, output in enumerate(earlier := session.run(None, {"x": x})):
        output[:] = index
    later = session.run(None, {"x": x})
    del session
    gc.collect()
    assert np.array(earlier).tolist() == [[0, 0], [1, 1], [2, 2], [3, 3]]
    assert np.array(later).tolist() == [[1, 2], [6, 8], [6, 8], [5, 6]]


def heap_bytes_in_use():
    class Statistics(ctypes.Structure):
        _fields_ = [("fields", ctypes.c_size_t * 10)]

    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Statistics
    fields = mallinfo2().fields
    return fields[4] + fields[7]  # hblkhd and uordblks


def use_sessions(path):
    session = tenon.InferenceSession(path, outputs=["sum", "inner"], threads=1)
    session.get_inputs(), session.get_outputs(), session.get_modelmeta()
    session.run(None, {"a": A, "b": A.tolist()}, tenon.RunOptions())
    session.run(["sum", "sum"], {"a": A[::-1], "b": A})
    for names, b in [(["absent"], A), (None, A.T), (None, [[1], []]), (None, A.astype("m8[s]"))]:
        with contextlib.suppress(tenon.Error):
            session.run(names, {"a": A, "b": b})


def use_models(path):
    assert tenon.load(path).metadata == tenon.load(ARITHMETIC).metadata


def use_commands(path):
    tenon.run(path, {"b": A}, samples=[{"a": A}] * 2, top=2, threads=1)
    tenon.bench(path, {"a": A, "b": "float32(2,3)"}, runs=1, threads=1)
    with contextlib.suppress(ZeroDivisionError):
        tenon.run(path, {"a": A, "b": A}, on_result=lambda _: 1 / 0, threads=1)


@pytest.mark.parametrize("use", [use_sessions, use_models, use_commands])
def test_nothing_leaks(use, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(ARITHMETIC)
    repeats = 500

    def measure_after_repeats():
        for _ in range(repeats):
            use(path)
        gc.collect()
        counts = [sys.getrefcount(shared) for shared in (A, A.dtype, None, tenon.InputError)]
        return np.array([*counts, sys.getallocatedblocks(), heap_bytes_in_use() // 32])

    before = measure_after_repeats()
    growth = measure_after_repeats() - before
    # One reference, object or 32-byte heap block lost in each repeat would show as `repeats`.
    assert growth.max() < repeats / 2
    assert growth[:4].min() > -repeats / 2


def test_large_results_keep_their_elements_while_others_come_and_go():
    rng = np.random.default_rng(0)
    model = node_model("Neg", [np.ones(1, np.float32)]).SerializeToString()
    session = tenon.InferenceSession(model)
    held = {}
    for turn in range(60):
        x = np.full(rng.choice([9000, 9500, 40000]), turn, np.float32)
        held[turn] = session.run(None, {"x0": x})[0]
        for old in [old for old in held if rng.random() < 0.4]:
            assert (held.pop(old) == -old).all()
    del session
    for old, result in held.items():
        assert (result == -old).all()
