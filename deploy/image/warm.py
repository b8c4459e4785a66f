"""Fill numba's cache. Each kernel states its argument types, so importing its module compiles it."""

import importlib
import pkgutil

import likewise

for module in pkgutil.walk_packages(likewise.__path__, "likewise."):
    importlib.import_module(module.name)
