"""The commands for approvers."""
