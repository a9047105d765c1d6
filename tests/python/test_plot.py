"""`plot`, against sums made here from ONNX Runtime's profiles and Tenon's."""

import csv
import inspect
import json
import os
import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import tenon as library
from command_line import classifier_model, failure, reports, tenon
from profiles import (
    CONTROL_FLOW,
    CONTROL_FLOW_FEED,
    kernel_events,
    node_event,
    runtime_profile,
    save_events,
    save_text_model,
    session_event,
)

BAR_BLUE = (0x2F, 0x6F, 0xD0)


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    model = classifier_model(tmp_path_factory.mktemp("classifier"))
    sizes = [8, 8, 16, 8]
    return runtime_profile(model, [{"image": np.ones((1, 3, n, n), np.float32)} for n in sizes])


def table(profile, kind, folder, *options):
    done = tenon("plot", "-k", kind, "-i", profile, "-c", folder / "table.csv", *options)
    assert done.stdout == ""
    with open(folder / "table.csv", newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def phase(event):
    return "t>=1" if event["run"] else "t=0"


def assert_node_table(profile, folder):
    sums = Counter()
    for event in kernel_events(profile):
        arguments = event["args"]
        sums[int(arguments["node_index"]), arguments["op_name"], "CPU", phase(event)] += event[
            "dur"
        ]
    header, *rows = table(profile, "profile_node", folder)
    assert header == ["args_node_index", "args_op_name", "args_provider", "it==0", "dur", "ratio"]
    assert rows == [
        [*map(str, key), str(time), repr(time / sums.total())]
        for key, time in sorted(sums.items(), reverse=True)
    ]


def test_nodes_are_summed_by_phase(profile, tmp_path):
    assert_node_table(profile, tmp_path)


def test_a_subgraph_does_not_end_the_first_run(tmp_path):
    profile = runtime_profile(save_text_model(tmp_path, CONTROL_FLOW), [CONTROL_FLOW_FEED] * 3)
    assert_node_table(profile, tmp_path)
    assert reports("plot", profile)[0]["runs"] == 3


def test_operators_are_summed_counted_and_sorted(profile, tmp_path):
    events = kernel_events(profile)
    header, *rows = table(profile, "profile_op", tmp_path)
    assert header == ["args_op_name", "args_provider", "it==0", "dur", "count", "ratio"]
    assert len(rows) == 10
    for op_type, provider, when, time, count, ratio in rows:
        own = [e["dur"] for e in events if (e["args"]["op_name"], phase(e)) == (op_type, when)]
        assert (provider, int(time), int(count)) == ("CPU", sum(own), 1 if when == "t=0" else 3)
        assert float(ratio) == sum(own) / sum(event["dur"] for event in events)
    assert rows == sorted(rows, key=lambda row: int(row[3]))


@pytest.mark.parametrize("kind", ["profile_op", "profile_node"])
def test_shapes_keep_calls_apart(profile, tmp_path, kind):
    header, *rows = table(profile, kind, tmp_path, "-w")
    column = header.index("it==0")
    assert header[column + 1] == "args_input_type_shape"
    assert sorted(row[column : column + 2] for row in rows if "Relu" in row) == [
        ["t=0", "F[1x8x8x8]"],
        ["t>=1", "F[1x8x16x16]"],
        ["t>=1", "F[1x8x8x8]"],
    ]


def test_the_spelling_of_shapes(tmp_path):
    event = node_event("n", "Op", 1)
    event["args"]["input_type_shape"] = [{"float16": [1, 3]}, {"int64": []}, {"bool": [2]}]
    (row,) = library.plot(save_events(tmp_path, [event]), with_shape=True).rows
    assert row.input_shapes == "H[1x3]+I64+bool[2]"


@pytest.mark.parametrize("marker_first", [False, True])
def test_fences_do_not_count_and_the_marker_may_come_first_or_last(tmp_path, marker_first):
    events = []
    for time in 100, 20, 3:
        run = [
            node_event("n", "Add", 7, suffix="_fence_before"),
            node_event("n", "Add", time),
            node_event("n", "Add", 7, suffix="_fence_after"),
        ]
        events += [session_event(), *run] if marker_first else [*run, session_event()]
    result = library.plot(save_events(tmp_path, events))
    assert result.run_count == 3
    assert [(row.is_first_run, row.microseconds, row.calls) for row in result.rows] == [
        (False, 23, 2),
        (True, 100, 1),
    ]


def test_bars_leave_out_the_time_of_subgraphs(tmp_path):
    events = [
        node_event("inner", "Sin", 30, ts=110, tid=1),
        node_event("inner", "Sin", 50, ts=145, tid=1),
        node_event("loop", "Loop", 100, ts=100, tid=1),
    ]
    result = library.plot(save_events(tmp_path, events))
    assert re.search(r"Sin +2 +80 µs +80.0% +█{24}\nLoop +1 +20 µs +20.0% +█{6}\n", str(result))
    assert [row.microseconds for row in result.rows] == [80, 100]


def test_tenons_profile_names_fused_nodes(tmp_path):
    profile = tmp_path / "profile.json"
    inputs = "float32(1,3,64,64)"
    tenon("bench", classifier_model(tmp_path), "-i", inputs, "--runs", 3, "--profile", profile)
    assert re.search(r"Conv\+Relu +conv", tenon("plot", "-k", "profile_node", profile).stdout)
    (report,) = reports("plot", profile)
    assert sum(row["dur"] for row in report["rows"]) == sum(
        e["dur"] for e in kernel_events(profile)
    )


def test_pictures_by_name(profile, tmp_path):
    for suffix in "png", "svg", "PDF":
        assert tenon("plot", "-i", profile, "-o", tmp_path / f"chart.{suffix}").stdout == ""
    assert Image.open(tmp_path / "chart.png").format == "PNG"
    assert ElementTree.parse(tmp_path / "chart.svg").getroot().tag.endswith("svg")
    assert re.fullmatch(rb"%PDF-.*%%EOF\s*", (tmp_path / "chart.PDF").read_bytes(), re.DOTALL)


def bar_lengths(picture):
    """Of each run of lines that start with the same stretch of blue, from the top down."""
    blue = (np.asarray(Image.open(picture).convert("RGB")) == BAR_BLUE).all(axis=2).sum(axis=1)
    runs = np.split(blue, np.flatnonzero(np.diff(blue)) + 1)
    return [int(run[0]) for run in runs if run[0] and len(run) >= 20]


def test_bars_are_to_scale(tmp_path):
    times = [50, 200, 100]
    events = [node_event(f"n{i}", "Add", time, i) for i, time in enumerate(times)]
    library.plot(save_events(tmp_path, events), "profile_node", output=tmp_path / "chart.png")
    lengths = bar_lengths(tmp_path / "chart.png")
    assert lengths == pytest.approx([time * max(lengths) / 200 for time in times], abs=2)


def test_2000_nodes_give_a_picture_of_the_slowest_and_a_whole_table(tmp_path):
    events = [node_event(f"/layer{i}/add", "Add", 1 + i * 7 % 2000, i) for i in range(2000)]
    profile = save_events(tmp_path, events)
    assert len(table(profile, "profile_node", tmp_path, "-o", tmp_path / "chart.png")) == 2001
    assert max(Image.open(tmp_path / "chart.png").size) < 2500
    lines = tenon("plot", "-k", "profile_node", profile).stdout.splitlines()
    assert lines[4].split()[:5] == ["857", "Add", "/layer857/add", "2", "ms"]
    assert "The other 1968 nodes take 1.94 s (96.8%)" in lines[-1]


def test_names_stay_text(tmp_path):
    names = ["=1+1", 'a,"b"\nc', "\x1b[2J", "</svg>&", "\U0010ffff\ufdd0", "é" * 900]
    profile = save_events(tmp_path, [node_event(n, n, 5, i) for i, n in enumerate(names)])
    rows = table(
        profile, "profile_node", tmp_path, "-o", tmp_path / "chart.svg", "-t", "\udcff<\ufffe"
    )
    assert [row[1] for row in rows[:0:-1]] == ["'=1+1", names[1], "\\x1b[2J", *names[3:]]
    assert ElementTree.parse(tmp_path / "chart.svg").getroot().tag.endswith("svg")
    assert "\x1b" not in tenon("plot", profile, "-t", "\x1b[2J").stdout


SAVED_FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "indented": lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True),
    "wrapped": lambda text: f'{{"a": 1, "b": [{{}}], "traceEvents": {text}, "c": "ms"}}',
    "trailing comma": lambda text: text.rstrip().removesuffix("]") + ",]",
    "with metadata": lambda text: text.replace("[", '[{"ph": "M", "name": "x"}, {}, ', 1),
    "real durations": lambda text: re.sub(r'("dur" *: *\d+)', r"\1.0", text),
    "numeric indices": lambda text: re.sub(r'("node_index" *: *)"(\d+)"', r"\1\2", text),
    "by time": lambda text: json.dumps(sorted(json.loads(text), key=lambda event: event["ts"])),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_profiles_as_people_save_them(profile, tmp_path, form):
    saved = tmp_path / "saved.json"
    saved.write_bytes(SAVED_FORMS[form](profile.read_text()).encode())
    assert saved.read_bytes() != profile.read_bytes()
    assert library.plot(saved, "profile_node").rows == library.plot(profile, "profile_node").rows


def test_a_file_cut_anywhere_is_called_so(tmp_path):
    events = [node_event("é\\", "Add", 1.5, ok=True), session_event()]
    whole = json.dumps({"traceEvents": events}, ensure_ascii=False).encode()
    for size in range(1, len(whole)):
        (tmp_path / "cut.json").write_bytes(whole[:size])
        with pytest.raises(library.InputError, match="cut short"):
            library.plot(tmp_path / "cut.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"[]", "times no node"),
        (b'{"a": 1}', 'without "traceEvents"'),
        ("[]".encode("utf-16"), "UTF-16"),
        (b"\x08\x07\x12", "not a profile in JSON"),
        (b'[\n{},\n{"name": "a"b"},\n{}]', "line 3: this is not a profile in JSON"),
        (b"[{}] [{}]", "more text follows"),
        (json.dumps([node_event("n", "Add", "7")]).encode(), "'n_kernel_time' needs a \"dur\""),
        (json.dumps([node_event("n", "Add", -1)]).encode(), 'needs a "dur"'),
    ],
)
def test_bad_profiles(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    error = failure("plot", tmp_path / "bad.json", "-o", tmp_path / "chart.png")
    assert message in error
    assert "bad.json" in error
    assert os.listdir(tmp_path) == ["bad.json"]


def test_bad_usage(profile, tmp_path):
    assert "no profile" in failure("plot", "-k", "profile_op", code=2)
    assert "profile_op or profile_node" in failure("plot", "-k", "pie", "-i", profile, code=2)
    assert ".png, .svg or .pdf" in failure("plot", profile, "-o", tmp_path / "a.jpg", code=2)


def test_nothing_is_lost(tmp_path):
    profile = save_events(tmp_path, [node_event("n", "Add", 1)])
    before = profile.read_bytes()
    assert "overwrite" in failure("plot", profile, "-c", f"{tmp_path}/./profile.json", code=2)
    (tmp_path / "chart.png").write_text("old")
    assert "No space" in failure("plot", profile, "-o", tmp_path / "chart.png", "-c", "/dev/full")
    assert (profile.read_bytes(), (tmp_path / "chart.png").read_text()) == (before, "old")
    assert len(os.listdir(tmp_path)) == 2


def test_cmd_plot_is_onnx_extendeds(profile, tmp_path, capsys):
    parameters = inspect.signature(library.cmd_plot).parameters
    assert " ".join(parameters) == "filename kind out_csv out_png title with_shape verbose"
    rows, chart = tmp_path / "rows.csv", tmp_path / "chart.png"
    assert library.cmd_plot(str(profile), "profile_op", rows, chart, "Title", True, 1) is None
    assert "args_input_type_shape" in rows.read_text()
    expected = (
        f"[plot_profile] load '{profile}'\n{rows.read_text()}\n"
        f"[plot_profile] save '{rows}'\n[plot_profile] save '{chart}'\n"
    )
    assert capsys.readouterr().out == expected
    assert tenon("plot", "-i", profile, "-c", rows, "-o", chart, "-w", "-v").stdout == expected
    with pytest.raises(FileNotFoundError):
        library.cmd_plot(tmp_path / "absent.json", "profile_op")
    with pytest.raises(ValueError, match="profile_node"):
        library.cmd_plot(profile, "pie")
