import pytest
from msgspec.structs import replace

from handraise.connectors.teams.connector import TeamsConnector

pytest.register_assert_rewrite("tests.connectors.robot_journeys", "tests.connectors.robot_office")
from tests.connectors.robot_office import open_office  # noqa: E402


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # At the platform's own pace, these tests would take minutes.
        patch.setattr(TeamsConnector, "traits", replace(TeamsConnector.traits, per_destination=50.0))
        with open_office(tmp_path_factory.mktemp("office"), "teams", None) as made:
            yield made
