"""Names the process that holds a lease, so that its death is noticed before the lease ends."""

from __future__ import annotations

import functools
import os
import uuid
from pathlib import Path


@functools.cache
def _machine() -> str:
    """Equal only among processes that see each other's ids."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot[:13]}.{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return uuid.uuid4().hex


def this_process() -> str:
    return f"{_machine()}/{os.getpid()}"


def is_dead(holder: str) -> bool:
    """True only when it is certain. The fencing token, not this, keeps two drivers apart."""
    machine, _, pid = holder.partition("/")
    if machine != _machine() or not pid.isdigit() or int(pid) == os.getpid():
        return False
    try:
        os.kill(int(pid), 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except ProcessLookupError:
        return True
    except OSError:
        return False
