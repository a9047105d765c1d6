from collections.abc import Callable
from typing import Any, NewType, TypeAlias

# Opaque handles. These names exist for the type checker only.
Context = NewType("Context", object)
Model = NewType("Model", object)
Session = NewType("Session", object)

# The context, a path or a serialized model, and whether it is a path.
Source: TypeAlias = tuple[Context, bytes, bool]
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
def model_summary(model: Model, /) -> Summary: ...
def open_session(
    source: Source, threads: int, outputs: tuple[bytes, ...], node_by_node: bool, precision: str, /
) -> Session: ...
def infer_shapes(model: Model, /) -> list[tuple[str, str, tuple[int | str | None, ...] | None]]: ...
def check(model: Model, /) -> tuple[tuple[bool, str, str | None, str | None, str, int], ...]: ...
def ops(
    context: Context, model: Model | None, /
) -> tuple[
    tuple[tuple[str, str, tuple[tuple[int, int | None], ...], int, int, bool, bool], ...],
    str | None,
]: ...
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
def bench(
    job: tuple[Any, ...], warmup: int, runs: int, seconds: float, steps: int, /
) -> tuple[Any, ...]: ...
