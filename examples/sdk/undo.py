"""Do something reversible without asking, and take it back if a person presses Undo.

python examples/sdk/undo.py
"""

import threading

from handraise import Client, Decision, Listener

UNDO_SECONDS = 600

client = Client()
listener = Listener(client)
finished = threading.Event()


@listener.on_undo("archive")
def restore(decision: Decision) -> None:
    print(f"Restored {decision.args['ticket']}, as {decision.undone_by} asked")
    finished.set()


if __name__ == "__main__":
    print("Archived T-204")
    client.notify("archive", "Archived ticket T-204", args={"ticket": "T-204"}, undo_for=UNDO_SECONDS)
    timer = threading.Timer(UNDO_SECONDS + 10, finished.set)
    timer.daemon = True
    timer.start()
    listener.run(finished)
