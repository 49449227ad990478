"""Waiting for something that another thread or process brings about."""

import time


def eventually(check, timeout=30, what=None):
    """Call `check` until it returns something true, and return that. A failed assertion means "not yet".

    `what` describes the wait for the failure message; it may be a function, called at the time-out.
    """
    deadline, pause = time.monotonic() + timeout, 0.005
    while True:
        failure = None
        try:
            if result := check():
                return result
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            what = what() if callable(what) else what or getattr(check, "__qualname__", check)
            raise AssertionError(f"waited {timeout} s in vain for {what}") from failure
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
