"""Agents whose answers and actions can be defended afterwards.

The names are listed in ``__init__.pyi``. Each is imported on first use, so that the command line
starts without LangGraph or Chroma.
"""

import lazy_loader

from rna import _aliases

_aliases.install()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
