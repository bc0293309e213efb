import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from rna import Store
from tests.support.servers import postgres_server

# Two workers share the cores, so a model's idle threads must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
pytest.register_assert_rewrite("tests.support.agents")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # One worker loads the local models, once.
    for item in items:
        if item.get_closest_marker("models"):
            item.add_marker(pytest.mark.xdist_group("models"))


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("RNA_", "OTEL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RNA_HOME", str(tmp_path / ".rna"))


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    """An empty store, on each database in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/episodes.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def any_store(store_url):
    with Store(store_url) as store:
        yield store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "episodes.db") as store:
        yield store


@pytest.fixture
def rna_command(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit code and output."""
    from rna.cli.main import main

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["rna", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(args, ended.value.code or 0, *capsys.readouterr())

    return run
