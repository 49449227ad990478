"""Adapters for agent frameworks. Each framework's module imports it, so they are loaded on demand."""
