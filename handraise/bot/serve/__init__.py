"""Runs the service: its processes, its recurring work, its log and its doctor."""
