"""The service: the command handler, the API, the web inbox, timers and delivery."""
