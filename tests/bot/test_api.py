from decimal import Decimal


def test_an_edit_reaches_the_agent_exactly(world):
    world.start()
    request = world.submit(args={"amount": Decimal("0.10")}, editable=["amount"])
    assert world.decide(request, "mei", args={"amount": Decimal("1234567890123456.78")}).status_code == 200
    decision = world.read(request, wait=5)["decision"]
    assert (decision["args"], decision["edited"]) == ({"amount": Decimal("1234567890123456.78")}, True)
    assert world.call("GET", "/openapi.json").json()["paths"]["/v1/requests"]
