"""The path from which an example of version 0.1.0 imports `terms`."""

from jevgc_core.terms import terms

__all__ = ["terms"]
