"""The people's way in from a chat: presses and typed words."""
