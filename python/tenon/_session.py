"""Running a model, with the calling convention of onnxruntime."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tenon import _arguments, _native
from tenon._model import ModelMetadata, metadata_from
from tenon._options import RunOptions, SessionOptions, check_session_options
from tenon._providers import CPU, ProviderOptions, Providers, warn_of_other_providers


@dataclass(frozen=True, eq=False)
class NodeArg:
    """An input or output. A size is a number, a name or None; an unknown rank gives no sizes."""

    name: str
    type: str
    shape: list[int | str | None]


def _node_args(ports: Iterable[_native.Port]) -> list[NodeArg]:
    return [NodeArg(name, type_name, list(shape)) for name, type_name, shape in ports]


class InferenceSession:
    """A compiled model. Any number of threads may run it at once.

    `threads` overrides `sess_options.intra_op_num_threads`. `outputs` names any values inside the
    graph, to return in place of the model's own outputs.
    """

    def __init__(
        self,
        path_or_bytes: _arguments.PathOrBytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        *,
        threads: int | None = None,
        precision: str = "f32",
        outputs: str | Iterable[str] | None = None,
        node_by_node: bool = False,
        # Keywords of onnxruntime's that change no result.
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = True,
    ) -> None:
        self._options = sess_options or SessionOptions()
        check_session_options(self._options)
        warn_of_other_providers(providers)
        self._handle = _native.open_session(
            _arguments.model_source(path_or_bytes),
            self._options.intra_op_num_threads if threads is None else threads,
            _arguments.names(outputs),
            node_by_node,
            precision,
        )
        self._inputs, self._outputs, self._summary, self._threads = _native.describe_session(
            self._handle
        )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the named outputs, or all of them for None.

        An array must have its input's element type; a list is converted to it. Contiguous arrays
        are not copied, so they must not change during the call.

        A sequence is a list, a map is a dict, and an empty optional is None or left out.
        """
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list of names, such as [{output_names!r}]")
        return _native.run_session(
            self._handle,
            tuple(output_names) if output_names else (),
            input_feed if isinstance(input_feed, dict) else dict(input_feed),
            None if run_options is None else run_options._terminate,
        )

    @property
    def threads(self) -> int:
        return self._threads

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Always empty: weights are packed when the session opens."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return metadata_from(self._summary)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        warn_of_other_providers(providers)

    def disable_fallback(self) -> None:
        """Has no effect: there is no other provider to fall back to."""

    enable_fallback = disable_fallback
