"""The pre-tool hooks of coding agents. docs/hooks.md describes them."""
