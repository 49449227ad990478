"""The `handraise` command. A hook is run from here, since even click takes too long to load."""

import gc
import sys


def main() -> None:
    gc.set_threshold(100_000, 2, 2)  # Imports make no garbage, and looking for it is a tenth of their time.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # its own command line, half of its import
    if sys.argv[1:2] == ["hook"] and len(sys.argv) > 2:
        from handraise.agent_runtime.hooks import clients, entry

        if agent := clients.CLIENTS.get(sys.argv[2]):
            entry.main(agent, sys.argv[3:])
            return gc.freeze()
    from handraise.cli import main as commands

    try:
        commands.main()
    finally:
        gc.freeze()  # or Python looks through all that it loaded once more


if __name__ == "__main__":
    main()
