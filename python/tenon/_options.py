"""onnxruntime's options. Those that change no result are accepted; other effects are refused."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NoReturn

from tenon._errors import UnsupportedError

# These steer only onnxruntime's own threads, memory and optimizer.
HARMLESS_ENTRIES = (
    "memory.",
    "mlas.",
    "optimization.",
    "session.disable_double_qdq_remover",
    "session.disable_prepacking",
    "session.disable_quant_qdq",
    "session.dynamic_block_base",
    "session.enable_quant_qdq_cleanup",
    "session.force_spinning_stop",
    "session.inter_op.",
    "session.intra_op.",
    "session.qdqisint8allowed",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",
)


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _refuse(feature: str) -> NoReturn:
    raise UnsupportedError(f"Tenon does not support {feature}")


@dataclass(slots=True, kw_only=True, eq=False)
class _CommonOptions:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def _add_entry(self, key: str, value: str) -> None:
        switched_off = value in ("", "0")
        default_format = (key, value) == ("session.load_model_format", "ONNX")
        if not (key.startswith(HARMLESS_ENTRIES) or switched_off or default_format):
            _refuse(f"the configuration entry {key}={value}")
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"there is no configuration entry {key}")
        return self._entries[key]


@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions(_CommonOptions):
    """Only `intra_op_num_threads` has an effect; 0 means all the cores that the process may use."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    profile_file_prefix: str = "onnxruntime_profile_"
    # A session refuses these two if they are set.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    add_session_config_entry = _CommonOptions._add_entry
    get_session_config_entry = _CommonOptions._get_entry

    def add_free_dimension_override_by_name(self, name: str, value: int) -> NoReturn:
        _refuse("overriding a free dimension; a session takes any size as it is")

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name

    def add_initializer(self, name: object, value: object) -> NoReturn:
        _refuse("replacing a model's weights")

    add_external_initializers = add_initializer

    def register_custom_ops_library(self, path: str) -> NoReturn:
        _refuse("onnxruntime's libraries of custom operators (see tenon.register_plugin)")


def check_session_options(options: SessionOptions) -> None:
    if options.enable_profiling:
        _refuse("SessionOptions.enable_profiling; use tenon.run(..., profile=FILE)")
    if options.optimized_model_filepath:
        _refuse("SessionOptions.optimized_model_filepath")


@dataclass(slots=True, kw_only=True, eq=False)
class RunOptions(_CommonOptions):
    """Only `terminate` has an effect."""

    only_execute_path_to_fetches: bool = False
    # A byte that running sessions read without the GIL.
    _terminate: bytearray = field(default_factory=lambda: bytearray(1), init=False, repr=False)

    add_run_config_entry = _CommonOptions._add_entry
    get_run_config_entry = _CommonOptions._get_entry

    @property
    def terminate(self) -> bool:
        """While true, every run with these options raises CancelledError before its next step."""
        return bool(self._terminate[0])

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate[0] = bool(value)


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: sessions log nothing."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect: sessions log nothing."""


def disable_telemetry_events() -> None:
    """Has no effect: Tenon has no telemetry."""
