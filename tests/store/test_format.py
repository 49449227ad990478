"""The format that Redis is marked with only rises, and only a service raises it."""

import pytest

from handraise.model.case import FORMAT
from handraise.store.redis import keys
from handraise.store.requests.cases import NewerFormat, check_format, raise_format

pytestmark = pytest.mark.usefixtures("each_server")


@pytest.mark.parametrize("earlier", [None, FORMAT - 1])
def test_a_command_leaves_an_earlier_format_and_a_service_raises_it(world, earlier):
    world.write()
    world.attach()
    store = world.commands.store
    if earlier:
        store.redis.set(keys.FORMAT, earlier)
    check_format(store)
    assert store.load(keys.FORMAT, int) == earlier
    raise_format(store)
    assert store.load(keys.FORMAT, int) == FORMAT

    store.redis.set(keys.FORMAT, FORMAT + 1)
    with pytest.raises(NewerFormat, match="Upgrade Handraise"):
        raise_format(store)
    assert store.load(keys.FORMAT, int) == FORMAT + 1
