"""Helpers that know nothing of approvals."""
