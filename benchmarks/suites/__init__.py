"""Every suite, by name."""

from benchmarks.suites import headline, interfaces, metrics, quality, scale, silhouette, sweep

SUITES = {
    name: suite
    for module in (headline, quality, metrics, interfaces, scale, silhouette, sweep)
    for name, suite in module.SUITES.items()
}
