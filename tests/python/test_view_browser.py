"""The page of `view` in headless Chromium, used with the mouse and the keyboard."""

import random
import re

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import tenon as library
from backend_cases import node_cases
from broken_models import broken as damage
from browser import Browser
from command_line import classifier_model, save_model, value
from profiles import CONTROL_FLOW, FUNCTIONS, node_event, save_events, save_text_model

pytestmark = [pytest.mark.full, pytest.mark.heavy]

# For each graph: boxes that overlap, and inputs that are neither drawn nor named in their reader.
LAYOUT_FAULTS = """
(model) => model.graphs.flatMap((graph) => {
  const { rows, boxes, boxOf } = layOut(graph, model.freeSizes);
  const faults = [];
  for (const row of rows) {
    row.boxes.forEach((box, index) => {
      const next = row.boxes[index + 1];
      const fits = !next || box.x + box.breadth / 2 < next.x - next.breadth / 2;
      if (!fits || !isFinite(box.x) || box.y + box.height > row.bottom) faults.push(box.name);
    });
  }
  if (rows.flatMap((row) => row.boxes).length !== boxes.length) faults.push("a lost box");
  for (const node of graph.nodes.filter((node) => !isFolded(node))) {
    const box = boxOf.get(node);
    const shown = new Set([...box.up, ...box.jumpsIn].map(({ wire }) => wire.value));
    if (node.inputs.some((input) => input && !input.storage && !shown.has(input)))
      faults.push(`an input of ${node.name}`);
    if (box.up.some(({ wire }) => wire.source.y >= box.y)) faults.push(`${node.name} is too high`);
  }
  return faults;
})
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


def show(browser, model, folder, **options):
    library.view(model, folder / "page.html", **options)
    browser.call("Page.navigate", url="about:blank")
    browser.open(folder / "page.html")


def text_of(browser, element):
    return browser.evaluate(f"document.getElementById('{element}').innerText")


def position(browser, name, line=None):
    """On the screen, of a node's title or one of its lines."""
    depth = 10 if line is None else 49 + 15 * line
    return browser.evaluate(f"""{{
      const box = page.stage.layout.boxes.find((box) => box.item.name === "{name}");
      const {{ left, top, scale }} = page.stage.view();
      const frame = page.stage.canvas.getBoundingClientRect();
      [frame.x + (box.x - left) * scale, frame.y + (box.y + {depth} - top) * scale];
    }}""")


def test_a_node_is_drawn_and_can_be_selected(browser, tmp_path):
    show(browser, classifier_model(tmp_path), tmp_path)
    x, y = position(browser, "conv")
    browser.screenshot(tmp_path / "page.png")
    red, _, blue = Image.open(tmp_path / "page.png").convert("RGB").getpixel((x + 40, y))
    assert blue > red + 30
    browser.click(x, y)
    for expected in "Conv", "[1, 1, 1, 1]", "float32[8, 3, 3, 3]", "864 B", "10.8 M":
        assert expected in text_of(browser, "panel")
    browser.press("ArrowDown")
    assert text_of(browser, "panel").startswith("Relu")
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert requests == [(tmp_path / "page.html").as_uri()]


def test_dragging_pans_and_zooming_keeps_the_point(browser, tmp_path):
    show(browser, classifier_model(tmp_path), tmp_path)
    x, y = position(browser, "relu")
    browser.mouse("mousePressed", 200, 300, button="left")
    browser.mouse("mouseMoved", 230, 360, button="left")
    browser.mouse("mouseReleased", 230, 360, button="left")
    assert position(browser, "relu") == pytest.approx([x + 30, y + 60])
    gap = position(browser, "pool")[1] - (y + 60)
    browser.mouse("mouseWheel", x + 30, y + 60, deltaX=0, deltaY=-100, modifiers=2)
    browser.settle()
    assert position(browser, "relu") == pytest.approx([x + 30, y + 60], abs=1)
    assert position(browser, "pool")[1] - (y + 60) > 1.2 * gap


def test_subgraphs_are_entered_left_and_searched(browser, tmp_path):
    show(browser, save_text_model(tmp_path, CONTROL_FLOW), tmp_path)
    browser.click(*position(browser, "choice", line=1))
    assert text_of(browser, "trail").split()[::2] == ["model.onnx", "choice", "else_branch"]
    assert browser.evaluate("page.stage.layout.boxes.map((box) => box.kind)") == [
        "node",
        "outer",
        "output",
    ]
    browser.press("Escape")
    assert text_of(browser, "panel").startswith("If")
    browser.press("/")
    browser.type("WAV")
    assert text_of(browser, "matches").startswith("1 match")
    browser.press("Enter")
    assert text_of(browser, "trail").endswith("body")
    assert text_of(browser, "panel").startswith("Sin")
    browser.evaluate("new Promise((done) => { onhashchange = () => done(); history.back(); })")
    assert text_of(browser, "trail") == "model.onnx"


def test_a_call_shows_its_own_shapes_and_cost(browser, tmp_path):
    show(browser, save_text_model(tmp_path, FUNCTIONS), tmp_path)
    assert "48\nmultiply-adds" in text_of(browser, "panel")
    browser.click(*position(browser, "second"), times=2)
    assert "16\nmultiply-adds" in text_of(browser, "panel")
    assert "float32[8, 2]" in text_of(browser, "panel")


def test_free_sizes_can_be_changed(browser, tmp_path):
    nodes = [helper.make_node("Conv", ["x", "w"], ["y"], "conv", strides=[2, 3])]
    inputs = [value("x", shape=["b + 1", 3, "b", None])]
    model = save_model(tmp_path, nodes, inputs, [value("y")], w=np.ones((4, 3, 3, 3), np.float32))
    show(browser, model, tmp_path)
    for index, size in enumerate([2, 10, 20]):
        browser.evaluate(f"document.querySelectorAll('#panel input')[{index}].select()")
        browser.type(str(size))
    (y,) = library.InferenceSession(model).run(None, {"x": np.ones((2, 3, 10, 20), np.float32)})
    assert browser.evaluate("page.model.main.multiplyAdds") == y.size * 27
    browser.evaluate("document.querySelector('#panel [type=checkbox]').click()")
    label = browser.evaluate("page.stage.layout.boxOf.get(page.model.nodes[0]).labels[0].text")
    assert label == "\N{MULTIPLICATION SIGN}".join(map(str, y.shape))


def test_times(browser, tmp_path):
    events = [node_event("conv", "Conv", 1500), node_event("mystery", "Reorder", 500, 1)]
    show(browser, classifier_model(tmp_path), tmp_path, profile=save_events(tmp_path, events))
    assert "mystery\n500 µs · 25.0%" in text_of(browser, "panel")
    browser.click(*position(browser, "conv"))
    assert "1.5 ms\n75.0% of a run" in text_of(browser, "panel")


def test_names_stay_text(browser, tmp_path):
    name = "</script><img src=x onerror='window.ran=1'>\"\u202e@@"
    node = helper.make_node(name, [name], ["__proto__"], name, **{name: name})
    model = save_model(tmp_path, [node], [value(name, shape=[name])], [value("__proto__")])
    model.write_bytes(model.read_bytes().replace(b"@@", b"\xff\n"))
    show(browser, model, tmp_path, title=name)
    browser.press("/")
    browser.type("<img")
    for _ in range(2):
        browser.press("Enter")
        assert name.replace("\u202e@@", "\\u202e\\xff\\x0a") in text_of(browser, "panel")
    assert browser.evaluate("[window.ran, document.images.length]") == [None, 0]


def random_model(folder, seed, count, broken):
    """With `broken`, nodes also read later values, their own, and some that nothing defines."""
    chance = random.Random(seed)
    nodes = []
    for index in range(count):
        known = count + 5 if broken else index + 1
        reads = [max(0, index - chance.randrange(4)), chance.randrange(known)][
            : chance.randint(1, 2)
        ]
        nodes.append(helper.make_node("Sum", [f"v{read}" for read in reads], [f"v{index + 1}"]))
    return save_model(folder, nodes, [value("v0", shape=[2])], [value(f"v{count}")])


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("count", [0, 1, 7, 60, 400])
def test_any_graph_is_laid_out(browser, tmp_path, count, broken):
    show(browser, random_model(tmp_path, count, count, broken), tmp_path)
    assert browser.evaluate(f"({LAYOUT_FAULTS})(page.model)") == []
    browser.press("f")


@pytest.mark.parametrize("name", ["silero_vad", "gtcrn_stream", "qlstm_scan", "lgbm_classifier"])
def test_everything_in_a_real_model_can_be_shown(browser, test_data, tmp_path, name):
    show(browser, test_data / f"models/onnx/{name}.onnx", tmp_path)
    assert browser.evaluate(f"({LAYOUT_FAULTS})(page.model)") == []
    unseen = browser.evaluate("""
      [...page.model.graphs, ...page.model.nodes, ...page.model.values].filter((item) => {
        page.show(item);
        return item.kind === "node" && !page.box;
      }).length""")
    assert unseen == 0


def test_broken_backend_models_are_laid_out_and_described(browser, tmp_path):
    show(browser, classifier_model(tmp_path), tmp_path)
    for seed, case in enumerate(node_cases()[::4]):
        model, _ = damage(case.model, seed) or (case.model, None)
        library.view(model, tmp_path / "case.html")
        records = re.search(r'json">([^<]*)', (tmp_path / "case.html").read_text("utf-8"))[1]
        faults = browser.evaluate(f"""{{
          const model = readModel({records});
          for (const graph of model.graphs) describeGraph(model, graph, page);
          for (const node of model.nodes) describeNode(model, node);
          model.values.forEach(describeValue);
          ({LAYOUT_FAULTS})(model);
        }}""")
        assert faults == [], case.name


def test_of_5000_nodes_only_those_in_view_are_drawn(browser, tmp_path):
    show(browser, random_model(tmp_path, 0, 5000, broken=False), tmp_path)
    browser.press("/")
    browser.type("Sum_4321")
    browser.press("Enter")
    drawn = browser.evaluate("""{
      const names = [];
      page.painter.paintBox = (box) => names.push(box.name);
      page.stage.paint();
      names;
    }""")
    assert "Sum_4321" in drawn
    assert len(drawn) < 100
