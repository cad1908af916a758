"""Starting centres: draws, and the gains of candidates."""

from ckmeans._kernels import with_builds

__path__ = with_builds(__path__)
