import sqlite3
import uuid
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest

from rna.errors import CallFailed, InputError
from rna.tools import sql
from tests.support.agents import assert_replays_both_ways, scripted, step
from tests.support.calls import call

SCHEMA = """
CREATE TABLE orders (id integer, customer text, total numeric);
INSERT INTO orders VALUES (1, 'Ada', 12.5), (2, 'O''Neil', 30), (3, '100% Bo', 7);
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.fixture
def lite(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "orders #1.db")) as connection:
        connection.executescript(SCHEMA)
    return path


@pytest.fixture(scope="module")
def server(postgres):
    """Its role owns the table, so only the tool keeps it from writing."""
    admin, role = postgres.new_database(), f"role{uuid.uuid4().hex}"
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA public TO {role}")
    with psycopg.connect(url := admin.replace("rna@", f"{role}@"), autocommit=True) as connection:
        connection.execute(SCHEMA)
        connection.execute(
            "CREATE SEQUENCE numbers; CREATE FUNCTION wipe() RETURNS int LANGUAGE sql "
            "AS 'DELETE FROM orders RETURNING 1'"
        )
    return SimpleNamespace(url=url, admin=admin)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    if request.param == "sqlite":
        return request.getfixturevalue("lite")
    return request.getfixturevalue("server").url


def assert_refused(url, queries):
    query = sql(url)
    before = query("SELECT * FROM orders")
    for text in queries:
        with pytest.raises(CallFailed):
            query(text)
        assert query("SELECT * FROM orders") == before, text


def test_the_planner_is_told_the_tables_and_rows_replay(store, url):
    tool = sql(url)
    assert "orders(id integer, customer text, total numeric)" in tool.spec.description.lower()
    query = "SELECT id, customer FROM orders WHERE customer = $1 OR customer LIKE '%Bo' ORDER BY 1;"
    agent = scripted(store, [step("q", "sql", query=query, params=["O'Neil"])], [tool])
    result = agent.run("Which orders?")
    assert result.answer == (
        '{"rows": [{"id": 2, "customer": "O\'Neil"}, {"id": 3, "customer": "100% Bo"}]}'
    )
    assert_replays_both_ways(agent, result)


def test_a_parameter_stays_text(url):
    assert sql(url)("SELECT id FROM orders WHERE customer = $1", ["' OR '1'='1"]) == {"rows": []}


def test_nothing_can_be_changed(url):
    changes = [
        "DELETE FROM orders",
        "UPDATE orders SET total = 0 RETURNING id",
        "DROP TABLE orders",
    ]
    several = ["SELECT 1; DELETE FROM orders", "SELECT 1; COMMIT; DELETE FROM orders; COMMIT"]
    assert_refused(url, [*changes, *several, "CREATE TEMP TABLE t (a int)", "", "SELECT 1\0"])


def test_sqlite_makes_no_other_file(lite, tmp_path):
    copy = tmp_path / "copy.db"
    assert_refused(
        lite, [f"VACUUM INTO '{copy}'", f"ATTACH '{copy}' AS c", "PRAGMA user_version=1"]
    )
    assert not copy.exists()


def test_sqlite_reads_json_and_full_text_tables(lite):
    with closing(sqlite3.connect(lite)) as connection:
        connection.executescript(
            "CREATE VIRTUAL TABLE notes USING fts5(text); INSERT INTO notes VALUES ('a red lamp')"
        )
    query = sql(lite)
    assert query("SELECT sum(value) AS n FROM json_each('[1, 2]')") == {"rows": [{"n": 3}]}
    assert query("SELECT text FROM notes('lamp')") == {"rows": [{"text": "a red lamp"}]}


def test_postgres_refuses_writes_inside_a_query(server):
    assert_refused(
        server.url,
        [
            "SELECT wipe()",
            "SELECT nextval('numbers')",
            "SELECT * INTO copy FROM orders",
            "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
            "SELECT set_config('transaction_read_only', 'off', true), wipe()",
            "SELECT * FROM orders FOR UPDATE",
        ],
    )


def test_a_superuser_is_refused(server):
    with pytest.raises(InputError, match="Use a role that has only SELECT"):
        sql(server.admin)
    with pytest.raises(CallFailed, match="superuser"):
        sql(server.admin, description="Orders.")("SELECT 1")


def test_rows_beyond_a_limit_are_left_out_and_that_is_said(url):
    assert sql(url, max_rows=2)(ENDLESS.format("i")) == {"rows": [{"i": 1}, {"i": 2}], "more": True}
    assert "more" not in sql(url, max_rows=3)("SELECT id FROM orders")
    assert sql(url, max_bytes=10)(ENDLESS.format("i")) == {"rows": [{"i": 1}], "more": True}


def test_a_slow_query_is_stopped(url):
    with pytest.raises(CallFailed, match=r"stopped after 0\.2 s"):
        sql(url, seconds=0.2, description="Orders.")(ENDLESS.format("count(*)"))


def test_a_query_cannot_lift_its_own_time_limit(server):
    with pytest.raises(CallFailed, match="stopped after"):
        sql(server.url, seconds=0.3, description="Orders.")(
            "SELECT set_config('statement_timeout', '0', false), pg_sleep(20)"
        )


def test_no_column_or_value_is_lost(server):
    query = "SELECT o.id, p.id, o.total, 'NaN'::float AS f FROM orders o, orders p WHERE p.id = 3"
    assert sql(server.url)(query)["rows"][0] == {"id": 1, "id_": 3, "total": "12.5", "f": "nan"}


def test_a_mistake_in_a_query_is_named(url):
    with pytest.raises(CallFailed, match="totl"):
        sql(url)("SELECT totl FROM orders")


def test_a_database_that_cannot_be_used_is_refused(tmp_path):
    (tmp_path / "text.db").write_text("This is not a database, though it is long enough.")
    for url, problem in (
        (tmp_path / "missing.db", "There is no SQLite database"),
        (tmp_path / "text.db", "not a database"),
        ("mysql:///orders", "not mysql"),
    ):
        with pytest.raises(InputError, match=problem):
            sql(url)
    assert not (tmp_path / "missing.db").exists()


def test_odd_names_are_shown_quoted_and_a_broken_view_is_left_out(lite):
    with closing(sqlite3.connect(lite)) as connection:
        connection.executescript(
            'CREATE TABLE "order items" ("unit price" TEXT, note);'
            "CREATE VIEW recent AS SELECT * FROM orders; DROP TABLE orders"
        )
    assert sql(lite).spec.description.endswith('Tables:\n"order items"("unit price" TEXT, note)')


def test_a_value_that_is_missing_says_how_to_give_it(lite):
    with pytest.raises(CallFailed, match=r"write \$1, \$2"):
        sql(lite)("SELECT $2", [1])


def test_a_url_that_was_never_set_is_refused():
    with pytest.raises(InputError, match="names no database"):
        sql(None)


def test_a_urls_options_and_a_password_with_a_space_reach_the_server(store, server):
    url = server.url.replace("@", ":open%20sesame@") + "?options=-c%20search_path%3Dapp"
    outcome = call(store, sql(url), query="SELECT current_setting('search_path') AS path")
    assert outcome.result == {"rows": [{"path": "app"}]}
    with pytest.raises(InputError) as refused:
        sql(url + "&sslmode=nonsense")
    assert "sesame" not in str(refused.value)
