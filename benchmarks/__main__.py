import os
import platform

from . import clients, load, mock, splitting

print(f"CPython {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for benchmark in (clients, mock, splitting, load):
    benchmark.main()
