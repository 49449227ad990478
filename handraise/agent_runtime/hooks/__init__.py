"""The pre-tool hooks of coding agents. docs/guides/hooks.md describes them."""
