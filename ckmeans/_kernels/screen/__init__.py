"""Cheap, bounded estimates of distances. They only rule centres out."""

from ckmeans._kernels import with_builds

__path__ = with_builds(__path__)
