import os
import platform

from . import clients, command, evaluation, load, mock, splitting

print(f"CPython {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for benchmark in (clients, mock, splitting, load, evaluation, command):
    benchmark.main()
