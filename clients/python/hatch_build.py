"""Takes the agent's side of Handraise from the repository's one copy of the source."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SERVICE_ONLY = ("bot", "connectors", "routing", "store")
# The SDK's Redis transport connects as the store does.
SHARED = ("store/__init__.py", "store/redis/__init__.py", "store/redis/connection.py")


class Source(BuildHookInterface):
    def initialize(self, version, build_data):
        here = Path(self.root)
        package = (
            here if (here / "PKG-INFO").exists() else here.parents[1]
        ) / "handraise"  # an sdist has its own
        for path in package.iterdir():
            if path.name not in (*SERVICE_ONLY, "__pycache__"):
                build_data["force_include"][str(path)] = f"handraise/{path.name}"
        for name in SHARED:
            build_data["force_include"][str(package / name)] = f"handraise/{name}"
