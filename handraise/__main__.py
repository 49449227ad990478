"""The `handraise` command. A hook is run from here, since even click takes too long to load."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and len(sys.argv) > 2:
        from handraise.agent_runtime.hooks import clients, entry

        if agent := clients.CLIENTS.get(sys.argv[2]):
            return entry.main(agent, sys.argv[3:])
    from handraise.cli import main as commands

    commands.main()


if __name__ == "__main__":
    main()
