"""What the API and the web pages share: the process's context, its pools and its waiters."""
