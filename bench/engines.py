"""The engines under comparison, each at its best settings for latency.

An engine is imported only when it is opened, so that no process holds two of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.samples import Array, Feeds

Run = Callable[[Feeds], Sequence[Array]]


@dataclass(frozen=True)
class Engine:
    title: str
    # Called with a model file and a thread count.
    open: Callable[[Path, int], Run]


def _open_onnxruntime(model: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3  # Errors only.
    session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    return partial(session.run, None)


def _open_tenon(model: Path, threads: int) -> Run:
    import tenon

    return partial(tenon.InferenceSession(str(model), threads=threads).run, None)


# Keyed by the name of the engine's Python module.
ENGINES: Mapping[str, Engine] = {
    "onnxruntime": Engine("ONNX Runtime", _open_onnxruntime),
    "tenon": Engine("Tenon", _open_tenon),
}
SUBJECT = "tenon"
ORACLE = "onnxruntime"
RIVALS = tuple(name for name in ENGINES if name != SUBJECT)
