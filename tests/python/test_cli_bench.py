"""`tenon bench`. Times are checked only against each other."""

import pytest

from command_line import classifier_model, failure, parse_json, reports, tenon


def test_json_report(tmp_path):
    options = ["-i", "float32(2,3,8,8)", "--runs", 20, "--threads", 1, "--steps", 99]
    (report,) = reports("bench", classifier_model(tmp_path), *options)
    assert report["inputs"] == [{"name": "image", "type": "float32", "shape": [2, 3, 8, 8]}]
    assert (report["runs"], report["threads"]) == (20, 1)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"] <= report["max_ms"]
    assert report["min_ms"] <= report["mean_ms"] <= report["max_ms"]

    steps = report["slowest_steps"]
    assert len(steps) == report["step_count"]
    times = [step["median_ms"] for step in steps]
    assert times == sorted(times, reverse=True)
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    nodes = [node for step in steps for node in step["nodes"]]
    assert {"name": "conv", "op_type": "Conv"} in nodes


def test_text_report(tmp_path):
    done = tenon("bench", classifier_model(tmp_path), "--seconds", 1e-9, "--steps", 2)
    assert "random data" in done.stderr
    head, table = done.stdout.split("\n\n")
    assert "input    image  float32 [1, 3, 1, 1]" in head
    assert head.endswith("(5 runs)")
    assert table.startswith("slowest 2 of ")
    assert len(table.splitlines()) == 4


def test_profile_holds_only_the_runs_whose_steps_were_timed(tmp_path):
    path = tmp_path / "profile.json"
    tenon("bench", classifier_model(tmp_path), "--runs", 50, "--profile", path)
    assert [event["name"] for event in parse_json(path.read_text())].count("model_run") == 9


def test_a_wrong_input(tmp_path):
    assert "[1, 4, 2, 2]" in failure("bench", classifier_model(tmp_path), "-i", "(1,4,2,2)")
