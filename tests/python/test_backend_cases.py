"""ONNX's backend suite, driven by its own runner through tenon.backend."""

import json
import os
import re
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from backend_cases import disagreement_in, failure_of, is_network, node_cases, suite
from conftest import ROOT

QUICK_NETWORKS = re.compile("test_(shufflenet|squeezenet)")
# The engine computes these in float32, which is exact enough.
WIDENED = re.compile(r"test_logsoftmax_small_log_probability_float16_.*")


def parameters(name, node_by_node):
    marks = []
    if (reason := disagreement_in(name)) and (node_by_node or not WIDENED.fullmatch(name)):
        marks.append(pytest.mark.xfail(reason=reason, strict=True))
    if is_network(suite()[name]):
        marks.append(pytest.mark.heavy)
        if node_by_node and not QUICK_NETWORKS.fullmatch(name):
            marks.append(pytest.mark.full)
    way = "node_by_node" if node_by_node else "engine"
    return pytest.param(name, node_by_node, id=f"{name}-{way}", marks=marks)


def test_no_case_is_missing():
    assert len(node_cases()) == 2228
    kinds = Counter(case.kind for case in suite().values())
    assert kinds == {"node": 2228 - 10, "simple": 23 - 2, "real": 9}
    assert sum(bool(disagreement_in(name)) for name in suite()) == 19


@pytest.mark.parametrize(
    ("name", "node_by_node"),
    [parameters(name, way) for way in (False, True) for name in sorted(suite())],
)
def test_case(name, node_by_node):
    assert failure_of(name, node_by_node) is None


def test_the_pytorch_cases_and_the_files_of_an_older_onnx():
    path = os.pathsep.join([str(Path(sys.prefix) / "older-onnx"), os.environ["PYTHONPATH"]])
    script = Path(__file__).with_name("older_suite.py")
    printed = subprocess.check_output(
        [sys.executable, script], env=os.environ | {"PYTHONPATH": path}
    )
    assert json.loads(printed) == {
        "version": "1.22.0",
        "kinds": {"pytorch-converted": 82, "pytorch-operator": 35},
        "failures": {},
        "files": 1914,
        "changed": [],
    }


def test_the_table_of_operators_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "generate_operators.py"))
    assert tool["PAGE"].read_text() == tool["page"](), "run tools/generate_operators.py"
