"""What all processes share for a while: locks, rate limits, stop switches and sessions."""
