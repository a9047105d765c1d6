"""Times the workbench's commands as whole processes, against the Python tools for the same jobs."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx

from bench import arguments, cache, generated_models, machine, markdown, processes
from bench.markdown import number
from bench.processes import Command
from bench.suite import SUITE

TENON = Path(os.environ.get("TENON_BUILD", cache.PROJECT_ROOT / "build")).resolve() / "tenon"
TIMED_MODELS = (
    "ultraface_rfb320",
    "gtcrn_stream",
    "style_candy",
    "resnet50",
    "whisper_tiny_encoder",
    "bert_base_128",
)
FEW_NODES, MANY_NODES = 20_000, 200_000
ALLOWED_GROWTH = 1.01
# What the rivals may fold when their plain run grows the file by more than that.
FOLDING_LIMITS = (1 << 16, 1 << 10)

CHECK = "import sys, onnx; onnx.checker.check_model(sys.argv[1], full_check=True)"
EXTRACT = (
    "import sys, onnx; model, output, inputs = sys.argv[1:];"
    "onnx.utils.extract_model(model, 'o.onnx', inputs.split(','), [output])"
)

Rows = Iterator[list[str]]


def _files(model: Path) -> list[Path]:
    return [path for path in (model, Path(f"{model}.data")) if path.exists()]


def _ends(model: Path) -> tuple[str, str]:
    """Its first output, and its inputs."""
    graph = onnx.load(model, load_external_data=False).graph
    weights = {weight.name for weight in graph.initializer}
    return graph.output[0].name, ",".join(i.name for i in graph.input if i.name not in weights)


def _contests(model: Path) -> Iterator[tuple[str, Command, str, Command]]:
    python = processes.rival_python()
    extended: Command = [python, "-m", "onnx_extended"]
    output, inputs = _ends(model)
    # cp and sync, as the least that writing those bytes safely can cost.
    copy: Command = ["sh", "-c", 'cp "$@" . && exec sync ./*', "sh", *_files(model)]
    select: Command = [TENON, "select", model, "-s", "o.onnx", "-o", output]
    external: Command = ["external", "-m", model, "-s", "o.onnx"]
    display: Command = ["display", "-m", model]
    yield "display", [TENON, *display], "onnx-extended", [*extended, *display]
    # onnx-extended no longer has `-f nodes`. Its cheapest format only loads the model.
    printing: Command = ["print", "-i", model, "-f"]
    yield "print", [TENON, *printing, "nodes"], "onnx-extended", [*extended, *printing, "opsets"]
    yield "check", [TENON, "check", model], "onnx.checker", [python, "-c", CHECK, model]
    optimize: Command = [TENON, "optimize", model, "-o", "o.onnx"]
    yield "optimize", optimize, "onnxslim", [python, "-m", "onnxslim", model, "o.onnx"]
    yield "select", select, "extract_model", [python, "-c", EXTRACT, model, output, inputs]
    yield "select", select, "cp and sync", copy
    yield "external", [TENON, *external], "cp and sync", copy


def _speed(folder: Path) -> Rows:
    yield ["Command", "Model", "Rival", "Tenon (ms)", "Rival (ms)", "Rival / Tenon", "Tenon (MiB)"]
    version: Command = [TENON, "--version"]
    ours = processes.take_turns([version], folder)[0]
    yield ["--version", "", "", number(ours * 1e3), "", "", ""]
    for model in (*(SUITE[name].model.path() for name in TIMED_MODELS), generated_models.heavy()):
        label = f"{model.stem}, {number(sum(f.stat().st_size for f in _files(model)) / 1e6)} MB"
        for name, command, rival, rival_command in _contests(model):
            peak = number(processes.peak_megabytes(command, folder))
            try:
                ours, theirs = processes.take_turns([command, rival_command], folder)
                figures = [number(ours * 1e3), number(theirs * 1e3), number(theirs / ours)]
            except subprocess.CalledProcessError:
                figures = [number(processes.take_turns([command], folder)[0] * 1e3), "fails", ""]
            yield [name, label, rival, *figures, peak]


def _count_nodes(graph: onnx.GraphProto) -> int:
    """Without Constant, which is only another place for a weight."""
    return sum(
        (node.op_type != "Constant")
        + sum(_count_nodes(each.g) for each in node.attribute if each.HasField("g"))
        for node in graph.node
    )


def _nodes_left(commands: list[Command], model: Path, folder: Path) -> int | None:
    """After the first of the commands that keeps within the limit on growth."""
    for command in commands:
        try:
            processes.run(command, folder)
        except subprocess.CalledProcessError:
            continue
        if sum(f.stat().st_size for f in folder.iterdir()) <= model.stat().st_size * ALLOWED_GROWTH:
            return _count_nodes(onnx.load(folder / "o.onnx", load_external_data=False).graph)
    return None


def _simplicity(folder: Path) -> Rows:
    yield ["Model", "Nodes", "Tenon", "onnxslim", "onnxsim", "No more than the better"]
    python = processes.rival_python()
    models = dict.fromkeys(entry.model.path() for entry in SUITE.values())
    wins = 0
    for model in models:
        slim: Command = [python, "-m", "onnxslim", model, "o.onnx"]
        sim: Command = [python, "-m", "onnxsim", model, "o.onnx"]
        attempts: list[list[Command]] = [
            [[TENON, "optimize", model, "-o", "o.onnx"]],
            [slim, *([*slim, "--size-threshold", str(size)] for size in FOLDING_LIMITS)],
            [sim, *([*sim, "--no-large-tensor", f"{size >> 10}KB"] for size in FOLDING_LIMITS)],
        ]
        ours, *theirs = (_nodes_left(commands, model, folder) for commands in attempts)
        has_won = ours is not None and all(count is None or ours <= count for count in theirs)
        wins += has_won
        counts = [_count_nodes(onnx.load(model).graph), ours, *theirs]
        yield [model.stem, *(str(n or "none") for n in counts), "yes" if has_won else "**no**"]
    yield ["All", "", "", "", "", f"{wins} of {len(models)}"]


def _every_command(node_count: int, folder: Path) -> dict[str, Command]:
    model = generated_models.long(node_count)
    last, profile = f"v{node_count // 5}", folder.parent / f"{node_count}.json"
    processes.run([TENON, "run", model, "--profile", profile], folder)
    options: dict[str, Command] = {
        "check": [model],
        "compare": [model, model],
        "compare --layers": [model, model],
        "convert --opset 11": [model, "-o", "o.onnx"],
        "convert --shape v0=3,4": [model, "-o", "o.onnx"],
        "display": [model],
        "external": [model, "-s", "o.onnx"],
        "merge": [model, model, "-m", f"{last},v0", "-o", "o.onnx"],
        "ops": [model],
        "optimize": [model, "-o", "o.onnx"],
        "plot -k profile_node": [profile, "-o", "o.png"],
        "print -f nodes": [model],
        "print -f raw": [model],
        "print -f text": [model],
        "run": [model],
        "select": [model, "-s", "o.onnx", "-o", f"s{node_count // 10}"],
        "stat": [model, "-o", "o.csv"],
        "store": [model, "-i", "rnd", "-o", "o"],
        "view": [model, "-o", "o.html"],
    }
    return {name: [TENON, *name.split(), *rest] for name, rest in options.items()}


def _growth(folder: Path) -> Rows:
    yield ["Command", f"{FEW_NODES:,} nodes (ms)", f"{MANY_NODES:,} nodes (ms)", "Ratio"]
    many = _every_command(MANY_NODES, folder)
    for name, command in _every_command(FEW_NODES, folder).items():
        short, long = processes.take_turns([command, many[name]], folder)
        yield [f"`{name}`", number(short * 1e3), number(long * 1e3), number(long / short)]


# Each part's title, its rows, and how many of its columns are text.
PARTS: dict[str, tuple[str, Callable[[Path], Rows], int]] = {
    "speed": ("Whole processes", _speed, 3),
    "nodes": ("Nodes that optimize leaves", _simplicity, 1),
    "growth": ("Growth with the graph", _growth, 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.workbench", description=__doc__)
    parser.add_argument("--parts", type=arguments.names_from(PARTS), default=list(PARTS))
    parts = parser.parse_args().parts
    cache.folder().mkdir(parents=True, exist_ok=True)
    # Beside the models, since /tmp may be memory.
    with tempfile.TemporaryDirectory(dir=cache.folder(), prefix=".partial-") as scratch:
        for title, measure, text_columns in (PARTS[name] for name in parts):
            rows = measure(Path(scratch) / "output")
            print(f"## {title}\n", *markdown.table(next(rows), [], text_columns), sep="\n")
            for row in rows:
                print(markdown.row(row), flush=True)
            print()
    print(*markdown.items(machine.describe()), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except cache.UnavailableError as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error}\n{(error.stderr or b'').decode(errors='replace')}")
