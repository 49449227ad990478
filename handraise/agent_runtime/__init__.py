"""The SDK: all that runs in the agent's process."""
