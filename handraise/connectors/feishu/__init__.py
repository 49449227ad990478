"""Feishu and Lark. docs/feishu.md has the set-up."""
