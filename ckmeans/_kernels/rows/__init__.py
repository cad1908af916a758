"""Reading rows of any type and layout, and single passes that measure them."""

from ckmeans._kernels import with_builds

__path__ = with_builds(__path__)
