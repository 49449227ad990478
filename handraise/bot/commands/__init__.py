"""The one write path: every change to a case goes through the command handler."""
