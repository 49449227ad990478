import re
from pathlib import Path

import handraise

_REDIS = re.compile(
    r"""(?<!handraise\.)store\.redis\b|transaction\.(redis|write|save|read|load|prefetch)\b|["']handraise:"""
)


def test_nothing_outside_the_store_names_a_key_or_gives_a_command():
    """import-linter sees imports, and not what is done with a Store that was handed over."""
    root = Path(handraise.__file__).parent
    files = [path for folder in ("bot", "cli", "connectors") for path in (root / folder).rglob("*.py")]
    assert files and [str(path.relative_to(root)) for path in files if _REDIS.search(path.read_text())] == []
