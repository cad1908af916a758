"""Passes that label rows with their nearest centres."""

from ckmeans._kernels import with_builds

__path__ = with_builds(__path__)
