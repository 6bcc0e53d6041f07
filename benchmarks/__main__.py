"""Run every benchmark, one after another."""

import os
import platform

from . import (
    audit,
    bad_days,
    clients,
    command,
    evaluation,
    gates,
    history,
    load,
    mock,
    options,
    shifts,
    splitting,
)

print(f"CPython {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for benchmark in (
    clients,
    bad_days,
    mock,
    splitting,
    options,
    load,
    evaluation,
    shifts,
    audit,
    command,
    gates,
    history,
):
    benchmark.main()
