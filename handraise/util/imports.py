"""Imports one module of a library whose `__init__` would load much more."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
