"""Converts ONNX's backend cases to other opsets, and judges the results.

As a script it takes targets, and prints how the cases fared beside onnx.version_converter."""

import functools
import json
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, version_converter

import tenon
from backend_cases import SPECTRA, Runner, disagreement_in, is_network, suite
from oracle import passes_checker, reference_session


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def read_case(case):
    if case.model is not None:
        return case.model, *([plain(item) for item in side] for side in case.data_sets[0])
    folder = Path(case.model_dir)
    sides = [sorted(folder.glob(f"test_data_set_0/{side}_*.pb")) for side in ("input", "output")]
    model = onnx.load(folder / "model.onnx")
    if any(
        port.type.HasField("sequence_type") for port in [*model.graph.input, *model.graph.output]
    ):
        return None
    return model, *([plain(onnx.load_tensor(path)) for path in side] for side in sides)


class Case:
    """With `frozen`, the later inputs are weights, as axes and sizes are in real models."""

    def __init__(self, case, model, inputs, expected, frozen):
        self.name, self.expected = case.name, expected
        self.tolerance = {
            "rtol": case.rtol,
            "atol": 1e-4 if SPECTRA.fullmatch(case.name) else case.atol,
        }
        self.model = onnx.load_from_string(model.SerializeToString())
        graph = self.model.graph
        weights = {weight.name for weight in graph.initializer}
        ports = [port for port in graph.input if port.name not in weights]
        self.feeds = {port.name: value for port, value in zip(ports, inputs, strict=False)}
        for port in ports[1:] if frozen and model.ir_version > 3 else []:
            if port.type.HasField("tensor_type"):
                graph.initializer.append(
                    numpy_helper.from_array(self.feeds.pop(port.name), port.name)
                )
                graph.input.remove(port)

    def compare(self, found):
        """Spelling an operator out rounds otherwise, so floats have the project's usual bound."""
        for ours, wanted in zip(found, self.expected, strict=True):
            tolerance = dict(self.tolerance)
            if isinstance(wanted, np.ndarray) and wanted.dtype.name.endswith(
                ("float16", "float32")
            ):
                bound = 1e-4 if wanted.dtype == np.float32 else 1e-2
                finite = np.abs(wanted.astype(np.float32)[np.isfinite(wanted)])
                tolerance["atol"] = max(tolerance["atol"], bound * float(finite.max(initial=0)))
            Runner.assert_similar_outputs([wanted], [ours], **tolerance)

    def run_in_onnxruntime(self, model):
        """None where it lacks the opset, a kernel or a way to pass the types."""
        if any(getattr(wanted, "dtype", np.dtype(int)).isbuiltin == 2 for wanted in self.expected):
            return None
        try:
            return reference_session(model.SerializeToString()).run(None, self.feeds)
        except Exception:
            return None

    @functools.cached_property
    def onnxruntime_agrees(self):
        found = self.run_in_onnxruntime(self.model)
        try:
            if found is not None:
                self.compare(found)
        except AssertionError:
            return False
        return True

    def judge(self, converted):
        """Raises unless the model is valid and right. Returns who ran it."""
        if passes_checker(self.model):
            onnx.checker.check_model(converted, full_check=True)
        self.compare(tenon.InferenceSession(converted, threads=1).run(None, self.feeds))
        found = self.run_in_onnxruntime(converted)
        if found is None:
            return "tenon"
        try:
            self.compare(found)
        except AssertionError:
            if self.onnxruntime_agrees:
                raise
            return "tenon"
        return "onnxruntime"


def cases(frozen=False, keep=lambda case: True):
    for case in suite().values():
        if keep(case) and not is_network(case) and not disagreement_in(case.name):
            parts = read_case(case)
            if parts:
                yield Case(case, *parts, frozen)


def sweep(chosen, target):
    """Counts by outcome, then the refusals and the failures by case."""
    counts, refusals, failures = Counter(), {}, {}
    for case in chosen:
        try:
            converted = tenon.convert(case.model, opset=target, check=False)
        except tenon.UnsupportedError as error:
            refusals[case.name] = str(error)
            continue
        try:
            counts[case.judge(converted)] += 1
        except Exception as error:
            failures[case.name] = f"{type(error).__name__}: {error}"
    return counts, refusals, failures


def rival_outcome(case, target):
    try:
        converted = version_converter.convert_version(case.model, target)
    except Exception:
        return "refused"
    try:
        case.judge(converted)
    except Exception:
        return "wrong"
    return "right"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    flags = {word for word in sys.argv[1:] if not word.isdigit()}
    wanted = "pytorch" if "--pytorch" in flags else ""
    chosen = list(cases("--frozen" in flags, lambda case: case.kind.startswith(wanted)))
    for target in (int(word) for word in sys.argv[1:] if word.isdigit()):
        counts, refusals, failures = sweep(chosen, target)
        rival = Counter(rival_outcome(case, target) for case in chosen if "--rival" in flags)
        outcome = {"target": target, "right": counts, "refusals": refusals, "failures": failures}
        print(json.dumps(outcome | {"version_converter": rival}), flush=True)
