"""A small, fast engine and toolkit for ONNX models. `import tenon as ort` replaces onnxruntime."""

from tenon._commands import (
    BenchResult,
    BenchStep,
    JobOptions,
    NodeLabel,
    OutputResult,
    RankedClass,
    SampleResult,
    TensorShape,
    bench,
    run,
)
from tenon._context import Registration, get_isa
from tenon._convert import convert
from tenon._cutting import cmd_select, external, merge, select
from tenon._errors import (
    ArgumentError,
    CancelledError,
    Error,
    FileError,
    InputError,
    LimitError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from tenon._graph import Graph, Node, Value
from tenon._inspection import (
    CheckResult,
    Finding,
    ModelOperators,
    Operator,
    OperatorUse,
    OpsetRange,
    check,
    ops,
)
from tenon._listings import (
    DisplayResult,
    DisplayRow,
    TensorStatistics,
    TreeStatistics,
    display,
    display_intermediate_results,
    print_proto,
    stat,
)
from tenon._listings import print as print  # Not in __all__, where it would hide the built-in.
from tenon._model import Model, ModelMetadata, load
from tenon._native import version as __version__
from tenon._operators import get_include, register_functions, register_operator, register_plugin
from tenon._optimize import Change, OptimizeReport, optimize
from tenon._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from tenon._pictures import PlotResult, PlotRow, ViewSummary, cmd_plot, plot, view
from tenon._providers import get_all_providers, get_available_providers, get_device
from tenon._self_check import SelfCheck
from tenon._session import InferenceSession, NodeArg
from tenon._shapes import ValueShape, infer_shapes
from tenon._sizes import Size, TensorType

__all__ = [
    "ArgumentError",
    "BenchResult",
    "BenchStep",
    "CancelledError",
    "Change",
    "CheckResult",
    "DisplayResult",
    "DisplayRow",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "FileError",
    "Finding",
    "Graph",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "JobOptions",
    "LimitError",
    "Model",
    "ModelError",
    "ModelMetadata",
    "ModelOperators",
    "Node",
    "NodeArg",
    "NodeLabel",
    "Operator",
    "OperatorUse",
    "OpsetRange",
    "OptimizeReport",
    "OutOfMemoryError",
    "OutputResult",
    "PlotResult",
    "PlotRow",
    "RankedClass",
    "Registration",
    "RunOptions",
    "SampleResult",
    "SelfCheck",
    "SessionOptions",
    "Size",
    "TensorShape",
    "TensorStatistics",
    "TensorType",
    "TreeStatistics",
    "UnsupportedError",
    "Value",
    "ValueShape",
    "ViewSummary",
    "__version__",
    "bench",
    "check",
    "cmd_plot",
    "cmd_select",
    "convert",
    "disable_telemetry_events",
    "display",
    "display_intermediate_results",
    "external",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_include",
    "get_isa",
    "infer_shapes",
    "load",
    "merge",
    "ops",
    "optimize",
    "plot",
    "print_proto",
    "register_functions",
    "register_operator",
    "register_plugin",
    "run",
    "select",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "stat",
    "view",
]
