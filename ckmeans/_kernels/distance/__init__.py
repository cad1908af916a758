"""Float64 distances, which decide every result."""

from ckmeans._kernels import with_builds

__path__ = with_builds(__path__)
