from typing import Any

VERBS: tuple[str, ...] = ()
press: Any = None
