"""DingTalk. docs/guides/dingtalk.md has the set-up."""
