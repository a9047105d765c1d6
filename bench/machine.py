"""Describes the machine, without which a time means nothing."""

import os
import platform
from pathlib import Path

NOTABLE_FEATURES = ("avx2", "avx512f", "avx512_bf16", "amx_bf16", "asimd", "bf16")


def _processor_facts() -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def features() -> set[str]:
    facts = _processor_facts()
    return set(facts.get("flags", facts.get("Features", "")).split())


def _processor() -> str:
    """A virtual machine's name for it may leave out the generation, which the numbers give."""
    facts = _processor_facts()
    details = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    details += sorted(features().intersection(NOTABLE_FEATURES))
    return f"{facts.get('model name', platform.machine())} ({', '.join(details)})"


def describe() -> dict[str, str]:
    description = {
        "Processor": _processor(),
        "Cores": str(len(os.sched_getaffinity(0))),
        "System": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
    }
    if forced := os.environ.get("TENON_ISA"):
        description["TENON_ISA"] = forced
    return description
