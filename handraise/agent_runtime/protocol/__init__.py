"""What each call does, written once for the blocking and the async client."""
