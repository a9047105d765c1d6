"""Optimizing a model, with onnx and ONNX Runtime as the judges."""

import collections

import onnx

import tenon
from oracle import assert_close, passes_checker, reference_session


def operators(model):
    """The nodes of each operator, in subgraphs too."""
    counts = collections.Counter()
    graphs = [model.graph]
    for graph in graphs:
        counts.update(node.op_type for node in graph.node)
        graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return dict(counts)


def real_inputs(model):
    weights = {weight.name for weight in model.graph.initializer}
    return [port.name for port in model.graph.input if port.name not in weights]


def optimized(model, **options):
    """The new model and the report, once it is clear that what must stay has stayed."""
    reports = []
    result = tenon.optimize(model, report=reports.append, **options)
    assert [port.name for port in result.graph.input] == real_inputs(model)
    assert [port.name for port in result.graph.output] == [p.name for p in model.graph.output]
    assert result.opset_import == model.opset_import or not model.opset_import
    assert reports[0].nodes.after == sum(operators(result).values())
    if not reports[0].repairs:
        assert result.ByteSize() <= model.ByteSize() * (1 + options.get("max_growth", 1) / 100)
    if not passes_checker(result) and passes_checker(model):
        onnx.checker.check_model(result, full_check=True)
    return result, reports[0]


def compare_runs(model, result, samples):
    """Returns how many of the samples the original runs on. The result must match it on those."""
    before, after = (reference_session(m.SerializeToString()) for m in (model, result))
    compared = 0
    for feeds in samples:
        try:
            expected = before.run(None, feeds)
        except Exception as error:
            if "onnxruntime" not in type(error).__module__:
                raise
            continue
        assert_close(after.run(None, feeds), expected, floor=0.1)
        compared += 1
    return compared
