import pytest

from handraise.testing import ScriptedClient


@pytest.fixture
def open_shop(tmp_path):
    from tests.agent_runtime.adapters.shops import Shop  # the frameworks take seconds to import

    def make(kind, turns, *answers, **settings):
        client = ScriptedClient(*answers)
        shop = Shop(kind, client, tmp_path, turns, **settings)
        shop.client, shop.script = client, client.script
        shop.run = lambda **options: shop.told(shop.adapter.run(*shop.input, **options))
        return shop

    return make
