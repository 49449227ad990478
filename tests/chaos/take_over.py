"""A person takes over a screen, types a secret and hands back, starting again whenever a fault cuts in."""

import time
from contextlib import ExitStack, suppress

from tests.screens import BareAgent, BarePerson

PERSON, TYPED = "mei", "typed-zq7w41"


def take_over(world, order, until):
    person = None
    while time.monotonic() < until:
        with suppress(Exception), ExitStack() as stack:
            if world.read({"id": order.id})["decision"]:
                return
            person = person or BarePerson(world, {"id": order.id}, PERSON)
            person.take()
            agent = BareAgent(world, person.request)
            stack.callback(agent.socket.close)
            stack.callback(person.connect().socket.close)
            for _ in range(10):
                person.send("text", text=TYPED)
                with suppress(TimeoutError):
                    if agent.receive(0.3).get("text") == TYPED:
                        order.accepted.append((PERSON, "take-over"))
                        person.web.answer(person.request)
                        break
        time.sleep(0.2)
