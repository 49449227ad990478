"""What the SDK and the service both know: a request, and all that is said about it."""
