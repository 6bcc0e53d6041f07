"""tqdm's text bar, set up for use inside a library. It works in notebooks too, and needs no widgets there."""

from tqdm import tqdm

from ..support.locks import fork_safe_lock


class Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # By default tqdm starts a thread, which would outlive the call.


# tqdm's own lock is shared between processes, and a child could inherit it held.
Bar.set_lock(fork_safe_lock())
