from collections.abc import Callable
from typing import Any, NewType, TypeAlias

# Opaque handles. These names exist for the type checker only.
Context = NewType("Context", object)
Model = NewType("Model", object)
Session = NewType("Session", object)

# The context; a path, a serialized model or a private copy of one; and whether it is a path.
Source: TypeAlias = tuple[Context, bytes | Model, bool]
# The fields of ModelMetadata, in order.
Summary: TypeAlias = tuple[tuple[tuple[str, str], ...], int, int, str, str, str, str, str, str]
# Name, ONNX's name of the type, and shape.
Port: TypeAlias = tuple[str, str, tuple[int | str | None, ...]]

version: str

def create_context() -> Context: ...
def context_isa(context: Context, /) -> str: ...
def register_operator(
    context: Context,
    definition: object,
    domain: str,
    name: str,
    signature: str | None,
    has_shape_rule: bool,
    is_pure: bool,
    /,
) -> None: ...
def register_functions(context: Context, data: bytes, path: bytes | None, /) -> None: ...
def register_plugin(context: Context, path: bytes, /) -> None: ...
def load_model(source: Source, /) -> Model: ...
def save_model(model: Model, path: bytes, /) -> None: ...
def copy_model(model: Model, /) -> Model: ...
def model_bytes(model: Model, /) -> bytes: ...
def model_graph(model: Model, /) -> int: ...
def graph_nodes(graph: int, /) -> tuple[int, ...]: ...
def graph_values(graph: int, role: int, /) -> tuple[int | None, ...]: ...
def value_named(graph: int, name: bytes, /) -> int: ...
def describe_node(
    node: int, /
) -> tuple[str, str, str, int, tuple[int | None, ...], tuple[int | None, ...]]: ...
def node_attributes(context: Context, node: int, /) -> tuple[tuple[str, int, Any], ...]: ...
def describe_value(value: int, /) -> tuple[str, int | None, bool, bool, bool]: ...
def value_readers(value: int, /) -> tuple[int, ...]: ...
def value_shape(value: int, /) -> tuple[str | None, tuple[int | str | None, ...] | None]: ...
def read_value(context: Context, value: int, /) -> Any: ...
def add_node(
    graph: int,
    op_type: bytes,
    name: bytes | None,
    domain: bytes | None,
    opset: int,
    inputs: tuple[int | None, ...],
    outputs: tuple[bytes | None, ...],
    /,
) -> int: ...
def remove_node(node: int, /) -> None: ...
def set_input(node: int, index: int, value: int | None, /) -> None: ...
def set_attribute(
    context: Context, node: int, name: bytes, kind: int, items: tuple[Any, ...], /
) -> None: ...
def add_input(
    graph: int, name: bytes, type: str, sizes: tuple[tuple[int, bytes | None], ...], /
) -> int: ...
def remove_input(value: int, /) -> None: ...
def set_outputs(graph: int, values: tuple[int | None, ...], /) -> None: ...
def store_weight(context: Context, target: int, name: bytes | None, array: Any, /) -> int: ...
def remove_weight(value: int, /) -> None: ...
def rename_value(value: int, name: bytes, /) -> None: ...
def replace_value(value: int, replacement: int, /) -> None: ...
def model_summary(model: Model, /) -> Summary: ...
def open_session(
    source: Source, threads: int, outputs: tuple[bytes, ...], node_by_node: bool, precision: str, /
) -> Session: ...
def infer_shapes(model: Model, /) -> list[tuple[str, str, tuple[int | str | None, ...] | None]]: ...
def check(model: Model, /) -> tuple[tuple[bool, str, str | None, str | None, str, int], ...]: ...
def convert(
    model: Model,
    opset: int,
    ml_opset: int,
    shapes: tuple[bytes, ...],
    renames: tuple[bytes, ...],
    values: tuple[bytes, ...],
    names: tuple[bytes, ...],
    arrays: tuple[object, ...],
    check: bool,
    /,
) -> tuple[Model, tuple[Any, float, str]]: ...
def optimize(
    model: Model, max_growth: float, check: bool, /
) -> tuple[
    Model,
    tuple[tuple[str, int, int], ...],
    tuple[int, int],
    tuple[tuple[str, int], ...],
    tuple[Any, float, str],
]: ...
def ops(
    context: Context, model: Model | None, /
) -> tuple[
    tuple[tuple[str, str, tuple[tuple[int, int | None], ...], int, int, bool, bool], ...],
    str | None,
]: ...
def plot(
    context: Context,
    profile: bytes,
    kind: str,
    with_shape: bool,
    title: bytes | None,
    table: bytes | None,
    picture: bytes | None,
    /,
) -> tuple[tuple[tuple[Any, ...], ...], int, str, str]:
    """The rows, the number of runs, the CSV and the bars."""

def view(
    model: Model, page: bytes, profile: bytes | None, title: bytes | None, /
) -> tuple[int, int, int]: ...
def display(
    model: Model, save: bytes | None, is_fixed: bool, tab: int, write: Callable[[bytes], object], /
) -> tuple[Any, ...]: ...
def print(
    subject: Model | Source,
    options: tuple[str, bool, str | None],
    write: Callable[[bytes], object],
    /,
) -> None:
    """The options are the format, whether to load external weights, and the kind of message."""

def stat(
    model: Model, output: bytes | None, /
) -> tuple[tuple[str, bool, tuple[Any, ...]], ...]: ...
def describe_session(
    session: Session, /
) -> tuple[tuple[Port, ...], tuple[Port, ...], Summary, int]:
    """Inputs, outputs, the model's summary and the number of threads."""

def run_session(
    session: Session,
    outputs: tuple[str, ...],
    feed: dict[str, Any],
    terminate: bytearray | None,
    /,
) -> list[Any]:
    """No names means all outputs. Setting the byte in `terminate` stops the run."""

def run(
    job: tuple[Any, ...],
    batch: int,
    top: int,
    labels: bytes | None,
    output_folder: bytes | None,
    on_result: Callable[[str | None, str | None, str | None, tuple[Any, ...]], None],
    /,
) -> None: ...
def compare(
    first: Model,
    second: Model,
    job: tuple[Any, ...],
    has_tolerance: bool,
    atol: float,
    rtol: float,
    worst: int,
    labels: bytes | None,
    layers: bool,
    reruns: int,
    /,
) -> tuple[Any, ...]: ...
def store(
    model: Model,
    job: tuple[Any, ...],
    folder: bytes,
    runtime: str,
    providers: str,
    on_test: Callable[[str], object] | None,
    outputs: list[tuple[str, Any]],
    /,
) -> None: ...
def bench(
    job: tuple[Any, ...], warmup: int, runs: int, seconds: float, steps: int, /
) -> tuple[Any, ...]: ...
def select(
    model: Model,
    inputs: tuple[bytes, ...],
    outputs: tuple[bytes, ...],
    messages: list[tuple[bool, str]],
    /,
) -> None:
    """Each message that it adds says whether it is a note or only a detail."""

def external(model: Model, path: bytes, embed: bool, /) -> None: ...
def merge(
    first: Model, second: Model, names: tuple[bytes, ...], messages: list[tuple[bool, str]], /
) -> Model:
    """The names are those of an output and an input in turn."""
