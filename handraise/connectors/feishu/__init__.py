"""Feishu and Lark. docs/guides/feishu.md has the set-up."""
