"""The engines under comparison, each at its best settings for latency.

An engine is imported only when it is asked for, so that no process holds two of them.
"""

import importlib
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType

from bench.workload import Run, Workload

# The names of their Python modules.
TENON, ONNXRUNTIME, OPENVINO = "tenon", "onnxruntime", "openvino"
TITLES = {TENON: "Tenon", ONNXRUNTIME: "ONNX Runtime", OPENVINO: "OpenVINO"}


@dataclass(frozen=True)
class Contender:
    """An engine with its settings."""

    engine: str
    threads: int
    precision: str = "f32"
    # For TENON_ISA.
    isa: str | None = None

    def title(self) -> str:
        precision = self.precision if self.precision != "f32" else None
        return " ".join(filter(None, (TITLES[self.engine], precision, self.isa)))

    def oracle(self) -> "Contender":
        """The contender that judges this one's outputs."""
        return Contender(ONNXRUNTIME, self.threads)

    def open(self, workload: Workload) -> Run:
        return _OPENERS[self.engine](load(self.engine), self, workload)


def load(engine: str) -> ModuleType:
    """Imports an engine with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # OpenVINO's converter reports every import. None makes importing it fail, which is allowed for.
    for reporter in ("openvino.tools.ovc", "openvino_telemetry"):
        sys.modules[reporter] = None  # type: ignore[assignment]
    return importlib.import_module(engine)


def _open_tenon(tenon: ModuleType, contender: Contender, workload: Workload) -> Run:
    session = tenon.InferenceSession(
        workload.model, threads=contender.threads, precision=contender.precision
    )
    return partial(session.run, None)


def _open_onnxruntime(onnxruntime: ModuleType, contender: Contender, workload: Workload) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = contender.threads
    options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 4  # Errors arrive as exceptions.
    session = onnxruntime.InferenceSession(
        str(workload.model), options, providers=["CPUExecutionProvider"]
    )
    return partial(session.run, None)


def _open_openvino(openvino: ModuleType, contender: Contender, workload: Workload) -> Run:
    core = openvino.Core()
    model = core.read_model(workload.model)
    # Its best kernels need fixed shapes. Shared outputs last only until the next call.
    one_call = len(workload.calls) == 1
    if one_call and model.is_dynamic():
        model.reshape({name: list(array.shape) for name, array in workload.calls[0].items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": contender.threads,
        # Left alone, it takes bf16 wherever the processor has it.
        "INFERENCE_PRECISION_HINT": contender.precision,
    }
    infer = core.compile_model(model, "CPU", settings).create_infer_request().infer
    return lambda feeds: infer(feeds, share_inputs=True, share_outputs=one_call).to_tuple()


_OPENERS: Mapping[str, Callable[[ModuleType, Contender, Workload], Run]] = {
    TENON: _open_tenon,
    ONNXRUNTIME: _open_onnxruntime,
    OPENVINO: _open_openvino,
}
