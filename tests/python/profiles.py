"""Models and profiles for the tests of `plot` and `view`."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

# Unnamed nodes after a Constant, a loop, and branches whose nodes share their indices.
CONTROL_FLOW = """
<ir_version: 10, opset_import: ["" : 21]>
flow (float[n, 4] x, bool flag) => (float[n, 4] y) {
    turns = Constant<value = int64 {3}>()
    a = Relu(x)
    [loop] b = Loop(turns, , a) <body = turn (int64 i, bool go, float[n, 4] s)
            => (bool go_on, float[n, 4] t) {
        [keep] go_on = Identity(go)
        [wave] t = Sin(s)
    }>
    [choice] c = If(flag) <
        then_branch = yes () => (float[n, 4] p) { [inner] p = Sin(b) },
        else_branch = no () => (float[n, 4] q) { [other] q = Cos(x) }>
    d = Sigmoid(c)
    y = Sigmoid(d)
}
"""
CONTROL_FLOW_FEED = {"x": np.ones((2, 4), np.float32), "flag": np.array(True)}

FUNCTIONS = """
<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
calls (float[n, 4] x, float[4, 8] u, float[8, 2] v) => (float[n, 2] y) {
    [first] h = local.Block<slope = 0.5>(x, u)
    [second] y = local.Block<slope = 0.25>(h, v)
}
<domain: "local", opset_import: ["" : 21, "local" : 1]>
Block <slope> (a, w) => (out) {
    [project] p = local.Dense(a, w)
    [activate] out = LeakyRelu<alpha: float = @slope>(p)
}
<domain: "local", opset_import: ["" : 21]>
Dense (a, w) => (out) { [product] out = MatMul(a, w) }
<domain: "local", opset_import: ["" : 21]>
Spare (a) => (out) { [lonely] out = Abs(a) }
"""


def save_text_model(folder: Path, text: str):
    path = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def runtime_profile(model: Path, feeds, optimize=False):
    """ONNX Runtime's profile of one run for each feed."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(model.parent / "runtime")
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    for feed in feeds:
        session.run(None, feed)
    return Path(session.end_profiling())


def kernel_events(profile: Path):
    """Each node's event, with the number of its run by the clock, not by its place in the file."""
    events = json.loads(profile.read_text())
    starts = [event["ts"] for event in events if event["name"] == "model_run"]
    return [
        event | {"run": sum(start <= event["ts"] for start in starts) - 1}
        for event in events
        if event["name"].endswith("_kernel_time")
    ]


def node_event(name, op_type, duration, index=0, suffix="_kernel_time", **fields):
    arguments = {"op_name": op_type, "node_index": str(index), "provider": "CPUExecutionProvider"}
    return {"cat": "Node", "name": name + suffix, "dur": duration, "args": arguments, **fields}


def session_event(name="SequentialExecutor::Execute"):
    return {"cat": "Session", "name": name, "dur": 1000, "args": {}}


def save_events(folder: Path, events):
    path = folder / "profile.json"
    path.write_text("[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n")
    return path
