"""Where rna keeps its state when nothing else is named."""

from __future__ import annotations

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("RNA_HOME") or ".rna").expanduser()
