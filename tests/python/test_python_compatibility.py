"""Programs written for onnxruntime give the same answers after `import tenon as ort`."""

import collections

import numpy as np
import onnxruntime
import pytest

import tenon
from python_models import ARITHMETIC, DEMO, parse

A = np.arange(6, dtype=np.float32).reshape(2, 3) - 2
B = A[::-1].copy()

both = pytest.mark.parametrize("ort", [onnxruntime, tenon], ids=lambda module: module.__name__)


def assert_same_outputs(program):
    actual, expected = program(tenon), program(onnxruntime)
    assert type(actual) is type(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        assert type(ours) is np.ndarray
        np.testing.assert_array_equal(ours, theirs, strict=True)


def ports(ort, model):
    session = ort.InferenceSession(model)
    return [
        [(port.name, port.type, port.shape, str(port)) for port in side]
        for side in (session.get_inputs(), session.get_outputs())
    ]


@pytest.mark.parametrize("source", [str, lambda path: path, lambda path: path.read_bytes()])
def test_typical_program(source):
    def program(ort):
        ort.set_default_logger_severity(3)
        options = ort.SessionOptions()
        options.intra_op_num_threads = 2
        options.inter_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.log_severity_level = 3
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
        assert ort.get_device() == "CPU"
        session = ort.InferenceSession(
            source(DEMO / "fashion.onnx"),
            sess_options=options,
            providers=ort.get_available_providers()[-1:],
            provider_options=[{}],
        )
        assert session.get_providers() == ["CPUExecutionProvider"]
        assert session.get_provider_options() == {"CPUExecutionProvider": {}}
        assert session.get_session_options().intra_op_num_threads == 2
        [port] = session.get_inputs()
        shape = [size if isinstance(size, int) else 3 for size in port.shape]
        pixels = np.random.default_rng(0).random(shape, np.float32)
        names = [output.name for output in session.get_outputs()]
        return session.run(names, {port.name: pixels}, ort.RunOptions())[0]

    expected = program(onnxruntime)
    np.testing.assert_allclose(program(tenon), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_every_attribute_with_its_default(name):
    theirs, ours = getattr(onnxruntime, name)(), getattr(tenon, name)()
    for attribute in dir(theirs):
        default = getattr(theirs, attribute)
        if not attribute.startswith("_") and not callable(default):
            assert getattr(ours, attribute) == getattr(default, "value", default), attribute
    with pytest.raises(AttributeError):
        ours.misspelt = 1


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enumerations(name):
    def members(ort):
        return {key: int(value) for key, value in getattr(ort, name).__members__.items()}

    assert members(tenon) == members(onnxruntime)


@pytest.mark.parametrize(
    "graph",
    [
        "g (float[N, 3] x) => (float[N, 3] y) { y = Relu(x) }",
        "g (double[?, 1, 2] x) => (double[?, 1, 2] y) { y = Identity(x) }",
        "g (float[-1, 2] x) => (float[-1, 2] y) { y = Relu(x) }",
        "g (int64 x) => (int64 y) { y = Identity(x) }",
        "g (bool[] x) => (bool[] y) { y = Identity(x) }",
        "g (uint8[2] x, float16[1] unused) => (uint8[2] y) { y = Identity(x) }",
        "g (float[N, 3] x) => (float[rows, 3] y) { y = Relu(x) }",
        "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }",
        # What the file leaves open about an output is inferred.
        "g (float[N, 3] x) => (float[] y) { y = Relu(x) }",
        "g (float[N, 3] x) => (float[?, ?] y) { y = Relu(x) }",
        "g (float[2, 3] x) => (float[rows, columns] y) { y = Relu(x) }",
    ],
)
def test_inputs_and_outputs(graph):
    assert ports(tenon, parse(graph)) == ports(onnxruntime, parse(graph))


def test_model_metadata():
    model = parse(
        "named (float x) => (float y) { y = Relu(x) }",
        """, producer_name: "maker", domain: "org.example", model_version: 7, doc_string: "naïve",
        metadata_props: ["labels": "a,b", "empty": ""]""",
    )
    theirs, ours = (ort.InferenceSession(model).get_modelmeta() for ort in (onnxruntime, tenon))
    names = [name for name in dir(theirs) if not name.startswith("_")]
    assert len(names) >= 7
    assert [getattr(ours, name) for name in names] == [getattr(theirs, name) for name in names]


@pytest.mark.parametrize("names", [None, [], ["product"], ("product", "sum"), ["sum", "sum"]])
def test_choice_of_outputs(names):
    assert_same_outputs(lambda ort: ort.InferenceSession(ARITHMETIC).run(names, {"b": B, "a": A}))


def unaligned(array):
    moved = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    assert not moved.flags.aligned
    return moved


@pytest.mark.parametrize(
    "value",
    [
        pytest.param([[1, 2, 3], [4.5, 5, 6]], id="list"),
        pytest.param(list(A), id="list of arrays"),
        pytest.param(np.asfortranarray(A), id="column-major"),
        pytest.param(np.tile(A, 2)[::-1, ::2], id="strided"),
        pytest.param(np.broadcast_to(A[0], (2, 3)), id="broadcast"),
        pytest.param(np.frombuffer(A.tobytes(), A.dtype).reshape(2, 3), id="read-only"),
        pytest.param(unaligned(A), id="unaligned"),
        pytest.param(np.ma.masked_array(A), id="subclass"),
    ],
)
def test_forms_of_input(value):
    assert_same_outputs(
        lambda ort: ort.InferenceSession(ARITHMETIC).run(None, {"a": value, "b": B})
    )


def test_feed_is_any_mapping():
    feed = collections.UserDict(a=A, b=B)
    assert_same_outputs(
        lambda ort: ort.InferenceSession(ARITHMETIC).run(output_names=None, input_feed=feed)
    )


@pytest.mark.parametrize(
    ("element", "value"),
    [
        *[
            (name, np.array([[0, 1, 100]]).astype(name))
            for name in ["bool", "float16"]
            + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
        ],
        ("double", np.array([1e300])),
        ("int64", np.array([2**62], np.longlong)),
        ("int64", [[1, 2]]),
        ("int64", []),
        ("float", np.array(2, np.float32)),
        ("float", np.zeros((2, 0, 3), np.float32)),
    ],
)
def test_element_types(element, value):
    model = parse(f"g ({element}[] x) => ({element}[] x) {{}}")
    assert_same_outputs(lambda ort: ort.InferenceSession(model).run(None, {"x": value}))


@both
@pytest.mark.parametrize("other", ["CUDAExecutionProvider", ("CUDAExecutionProvider", {"a": 0})])
def test_other_providers_fall_back_with_a_warning(ort, other):
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not in available provider"):
        session = ort.InferenceSession(ARITHMETIC, providers=[other, "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


@both
def test_mistakes_raise_the_same_built_in_exceptions(ort):
    with pytest.raises(TypeError):
        ort.InferenceSession(3)
    session = ort.InferenceSession(ARITHMETIC)
    with pytest.raises(ValueError, match="'b'"):
        session.run(None, {"a": A})
    with pytest.raises(TypeError):
        session.run("sum", {"a": A, "b": B})


@both
def test_terminate_holds_until_it_is_cleared(ort):
    session, options = ort.InferenceSession(ARITHMETIC), ort.RunOptions()
    options.log_severity_level = 4
    options.terminate = True
    with pytest.raises(Exception, match=r"terminate|cancelled"):
        session.run(None, {"a": A, "b": B}, options)
    options.terminate = False
    np.testing.assert_array_equal(session.run(["sum"], {"a": A, "b": B}, options)[0], A + B)
