"""Describes the machine, without which a time means nothing."""

import os
import platform
from pathlib import Path


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        key, _, value = line.partition(":")
        if key.strip() == "model name":
            return value.strip()
    return platform.processor() or platform.machine()


def describe() -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    description = {
        "Processor": _processor(),
        "Cores": str(cores),
        "System": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
    }
    if forced := os.environ.get("TENON_ISA"):
        description["TENON_ISA"] = forced
    return description
