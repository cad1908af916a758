"""Every suite, by name."""

from benchmarks.suites import headline, interfaces, metrics, quality, scale, sweep

SUITES = {
    name: suite
    for module in (headline, quality, metrics, interfaces, scale, sweep)
    for name, suite in module.SUITES.items()
}
