"""Telegram, by long polling, so it needs no public address."""
