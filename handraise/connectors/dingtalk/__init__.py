"""DingTalk. docs/dingtalk.md has the set-up."""
