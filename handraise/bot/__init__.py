"""The service: the desk, the API, the web inbox, timers and delivery."""
