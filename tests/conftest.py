import pytest
from hypothesis import HealthCheck, settings

from metaphorlib.startup import collect_seldom

SLOWEST = [
    *("book", "playground", "site", "jupyter", "commands", "faults", "stored", "api_real", "released_book"),
    *("own_studies", "cluster", "stored_source", "own_pages", "beyond", "method", "look", "pooled", "hub"),
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
collect_seldom()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests compute their outputs afresh, and leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("METAPHORLIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def shared_weights(monkeypatch):
    from support.weights import share_weights

    share_weights(monkeypatch)


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that parallel workers finish together."""
    rank = {f"test_{name}": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(rank)))
