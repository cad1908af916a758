"""Every suite, by name."""

from benchmarks.suites import (
    headline,
    interfaces,
    metrics,
    quality,
    scale,
    silhouette,
    sweep,
    threads,
    wide_sparse,
)

SUITES = {
    name: suite
    for module in (
        headline,
        quality,
        metrics,
        interfaces,
        scale,
        silhouette,
        sweep,
        threads,
        wide_sparse,
    )
    for name, suite in module.SUITES.items()
}
