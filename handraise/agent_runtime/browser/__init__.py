"""Guards a Playwright page. Only guard.py and runner.py know whether its API is the sync or the async one."""
