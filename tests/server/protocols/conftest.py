from types import SimpleNamespace

import pytest

from rna import Principal, Store
from rna.server import Keys
from tests.server.test_command import rna_serve


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """One ``rna serve`` process. ``key`` makes a key for a new caller with the same id."""
    path = tmp_path_factory.mktemp("protocols") / "episodes.db"
    options = ("--app", "tests.server.protocols.shop_app:shop", "--store", str(path))
    with Store(path) as store:

        def key(tenant, scopes=("episodes:run", "orders")):
            return Keys(store).create(Principal(id="ann", tenant=tenant, scopes=scopes))

        def writes(tenant):
            found = (store.get(each.episode_id) for each in store.scan(tenant=tenant))
            return [a.args for e in found for a in e.result.actions if a.status == "succeeded"]

        with rna_serve(*options) as (_, client):
            url = str(client.base_url.join("/v1"))
            yield SimpleNamespace(url=url, store=store, key=key, writes=writes)
