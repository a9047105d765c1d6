"""onnxruntime's execution providers. Tenon has one: the CPU."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

CPU = "CPUExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]]


def get_available_providers() -> list[str]:
    return [CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def warn_of_other_providers(providers: Providers | None) -> None:
    """As in onnxruntime's CPU build, asking for another provider is no error."""
    for provider in [providers] if isinstance(providers, str) else providers or []:
        name = provider[0] if isinstance(provider, tuple | list) else provider
        if name != CPU:
            message = f"Specified provider '{name}' is not in available provider names; using {CPU}"
            warnings.warn(message, stacklevel=3)
