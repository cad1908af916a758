"""Every suite, by name."""

import importlib
import pkgutil

SUITES = {
    name: suite
    for module in pkgutil.iter_modules(__path__)
    for name, suite in importlib.import_module(f"{__name__}.{module.name}").SUITES.items()
}
