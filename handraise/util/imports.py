"""Imports one module of a library whose `__init__` would load much more."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec


@contextmanager
def without_init(*packages: str) -> Iterator[None]:
    """Outermost first. Whoever imports one of them after the block gets all of it, as usual."""
    with ExitStack() as stack:
        for name in packages:
            if name not in sys.modules and (spec := find_spec(name)):
                sys.modules[name] = module_from_spec(spec)
                stack.callback(sys.modules.pop, name)
        yield


def import_without(module: str, optional: str) -> None:
    """As if a package that it loads where it can were not installed. That can still be imported later."""
    if optional not in sys.modules:
        sys.modules[optional] = None  # type: ignore[assignment]
        try:
            import_module(module)
        finally:
            del sys.modules[optional]
