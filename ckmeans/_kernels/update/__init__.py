"""Centres from labels."""

from ckmeans._kernels import with_builds

__path__ = with_builds(__path__)
