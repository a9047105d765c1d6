"""Runs one case everywhere and gives the verdict."""

from dataclasses import dataclass, field

import numpy as np
import onnx

import tenon
from differential.compare import difference
from differential.oracles import ORACLES
from differential.shapes import check_inferred_shapes


@dataclass
class Verdict:
    failure: str | None = None
    # Each kind of remark, with its details.
    remarks: dict[str, str] = field(default_factory=dict)


DISAGREE = "oracles disagree"
NO_ORACLE = "no oracle"
REFUSED = "refused"
DISTRUSTED = "oracle distrusted"
CRASHED = "oracle crashed"
REMARKS = [DISAGREE, NO_ORACLE, REFUSED, DISTRUSTED, CRASHED]


def describe(case):
    lines = [onnx.printer.to_text(case.model())]
    weights = {weight.name: onnx.numpy_helper.to_array(weight) for weight in case.weights}
    with np.printoptions(threshold=60, linewidth=100):
        lines += [f"{name} = {value!r}" for name, value in (case.feeds | weights).items()]
    return "\n".join(lines)


def run_tenon(serialized, feeds, node_by_node):
    try:
        session = tenon.InferenceSession(serialized, threads=1, node_by_node=node_by_node)
        return session.run(None, feeds)
    except tenon.Error as error:
        return error


def consult_oracles(case, model, verdict, enter):
    """The results of the oracles that count."""
    answers, refusals = {}, []
    for name, run in ORACLES.items():
        if name in case.distrusted:
            verdict.remarks[DISTRUSTED] = f"{name}: {case.distrusted[name]}"
        elif not enter(name):
            verdict.remarks[CRASHED] = name
        else:
            try:
                answers[name] = run(model, case.feeds)
            except Exception as error:
                refusals.append(f"{name}: {str(error)[:300]}")
    enter("comparison")
    if not answers:
        verdict.remarks[NO_ORACLE] = "; ".join(refusals)
    elif len(answers) == 2 and (text := difference(case, *answers.values())):
        verdict.remarks[DISAGREE] = f"{' against '.join(answers)}: {text}"
    return answers


def find_failure(case, results, answers):
    """`results` has Tenon's outputs or error for each way of running."""
    errors = {way: result for way, result in results.items() if isinstance(result, tenon.Error)}
    if errors:
        if len(errors) == len(results) and (case.may_refuse or not answers):
            return None
        way, error = errors.popitem()
        accepting = [name for name in [*results, *answers] if name != way and name not in errors]
        return f"{way} refuses what {' and '.join(accepting)} can run: {error}"
    if not answers:
        text = difference(case, *results.values())
        return text and f"{' against '.join(results)}: {text}"
    for way, result in results.items():
        texts = {name: difference(case, result, answer) for name, answer in answers.items()}
        if all(texts.values()):
            return "\n".join(f"{way} against {name}: {text}" for name, text in texts.items())
    return None


def judge(case, enter=lambda stage: True):
    """`enter` hears of each stage before it starts, and says whether an oracle is safe to ask."""
    verdict, model = Verdict(), case.model()
    serialized = model.SerializeToString()
    enter("Tenon")
    results = {
        "the engine": run_tenon(serialized, case.feeds, False),
        "node by node": run_tenon(serialized, case.feeds, True),
    }
    answers = consult_oracles(case, model, verdict, enter)
    if case.expected is not None:
        answers = {"the specification": case.expected}
    verdict.failure = find_failure(case, results, answers)
    if verdict.failure:
        return verdict
    if isinstance(outputs := results["the engine"], tenon.Error):
        verdict.remarks[REFUSED] = str(outputs)
    else:
        enter("Tenon")
        verdict.failure = check_inferred_shapes(model, serialized, case.feeds, outputs)
    return verdict
