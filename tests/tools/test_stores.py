"""Memory on real Postgres, on a real Bolt server, and through a stand-in for Supabase's API."""

import json
import os
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest

from servers import Reply, Request, serving
from stores import (
    PASSWORD,
    PLAIN_PASSWORD,
    Bolt,
    Postgres,
    certificates,
    closed_port,
    proxying,
    running_bolt,
    running_postgres,
)
from support import ARES, ROOT, UNSIGNED, Result, program, run, write

# Read before the user's settings are taken out, since cargo needs them.
USERS_ENVIRONMENT = dict(os.environ)

KEY = "sb_secret_k3y-7391"
OLD_KEY = "eyJhbGciOiJIUzI1NiJ9.k3y-7391.c2ln"

# The part of each password and key that no escaping changes.
SECRET = re.compile(rb"w0rd|k3y-7391")

NOTES = {
    "quokka.md": "# Quokka report\n\nThe fund was drained through a missing signer.\n",
    "wombat.md": "# Wombat report\n\n## Missing signer\n\nAnyone could pose as the keeper.\n",
    "numbat.md": "# Numbat report\n\nBananas ripen in the dark.\n",
}

Script = Callable[[Request], Reply]


@dataclass
class User:
    """Runs ares in a home of its own, and checks each time that no secret came out."""

    folder: Path
    settings: dict[str, str] = field(default_factory=dict)

    def using(self, *settings: dict[str, str], **more: str) -> "User":
        given = {name: value for it in settings for name, value in it.items()}
        return replace(self, settings=self.settings | given | more)

    def run(self, *arguments: str | Path) -> Result:
        home = self.folder / "home"
        result = run(ARES, *arguments, cwd=self.folder, ARES_HOME=str(home), **self.settings)
        assert not SECRET.search((result.stdout + result.stderr).encode())
        return result

    def fail(self, *arguments: str) -> str:
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (2, ""), result.stderr
        return result.stderr

    def json(self, *arguments: str, status: int = 0) -> Any:
        result = self.run(*arguments, "--format=json")
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)

    def migrate(self) -> str:
        result = self.run("db", "migrate")
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def audit(self, *options: str) -> Any:
        report = self.json("audit", "till", *options, status=1)
        assert [finding["class"] for finding in report["findings"]] == ["missing-signer"]
        return report

    def recall(self, query: str, source: str, limit: int = 200) -> Any:
        """The passages that one source gave."""
        found = self.json("recall", f"--limit={limit}", query)
        assert (found["warnings"], outcomes(found)[source]) == ([], "ok")
        return [it for it in found["results"] if source in it["found_by"]]

    def files_with_secrets(self) -> list[Path]:
        files = [it for it in (self.folder / "home").rglob("*") if it.is_file()]
        assert files
        return [it for it in files if SECRET.search(it.read_bytes())]


def new_user(folder: Path) -> User:
    program(folder / "till", UNSIGNED)
    for name, text in NOTES.items():
        write(folder / "notes" / name, text)
    return User(folder)


def outcomes(memory: Any) -> dict[str, str]:
    return {source["name"]: source["outcome"] for source in memory["sources"]}


def titles(passages: Any) -> list[str]:
    return [passage["title"] for passage in passages]


def warning(report: Any) -> str:
    (only,) = (text for text in report["warnings"] if text.startswith("Memory is incomplete"))
    return str(only)


def at_once(work: Callable[[int], object], count: int = 4) -> None:
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(work, range(count)))


@pytest.fixture
def user(tmp_path: Path) -> User:
    return new_user(tmp_path)


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with running_postgres() as server:
        # Those of every Supabase project.
        server.sql("CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE service_role")
        yield server


@pytest.fixture(scope="session")
def bolt(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Bolt]:
    with running_bolt(tmp_path_factory.mktemp("bolt")) as server:
        yield server


@pytest.fixture(scope="module")
def database(postgres: Postgres, tmp_path_factory: pytest.TempPathFactory) -> Postgres:
    """Set up as Supabase does it. It holds the notes, and their embeddings."""
    made = postgres.new_database()
    for objects in ("TABLES", "SEQUENCES", "FUNCTIONS"):
        # Older projects give the public roles all, and newer ones give the service role nothing.
        roles = "anon, authenticated"
        made.sql(f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {objects} TO {roles}")
    with serving(embeddings) as server:
        owner = new_user(tmp_path_factory.mktemp("owner"))
        owner = owner.using(made.settings, EMBEDDINGS_BASE_URL=server.url)
        owner.migrate()
        assert owner.json("ingest", "notes")["embedded"] == len(NOTES)
    return made


def test_the_behaviour_suite_passes_on_postgres(postgres: Postgres) -> None:
    # PATH holds `psql` already. A change to it, or to the features, would make cargo build again.
    env = USERS_ENVIRONMENT | {"ARES_TEST_POSTGRES": f"{postgres.url}?sslmode=disable"}
    before = postgres.sql("SELECT pg_current_xact_id()")
    command = ["cargo", "test", "--locked", "--all-features", "--test", "memory"]
    subprocess.run(command, cwd=ROOT, env=env, check=True, timeout=1200)
    assert int(postgres.sql("SELECT pg_current_xact_id()")) > int(before) + 50, "it used SQLite"


def test_an_unmigrated_database_stops_runs_and_not_an_audit(postgres: Postgres, user: User) -> None:
    empty = postgres.new_database()
    user = user.using(empty.settings)
    error = user.fail("runs")
    assert f"`{empty.database}` at 127.0.0.1:{empty.port}" in error
    assert "run `ares db migrate`" in error
    report = user.audit()
    assert "run `ares db migrate`" in warning(report)
    assert report["memory"]["run"] is None
    assert empty.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_migrations_at_once_and_again_are_applied_once(postgres: Postgres, user: User) -> None:
    made = postgres.new_database().superuser()
    made.sql("DROP EXTENSION vector")
    user = user.using(made.settings)
    at_once(lambda _: user.migrate())
    assert made.rows("SELECT version FROM ares_migrations") == [{"version": it} for it in (1, 2, 3)]
    assert made.sql("SELECT count(*) - count(DISTINCT edges) FROM edges") == "0"
    # `xmin` changes if a row is written again.
    state = "SELECT xmin::TEXT, id FROM chunks ORDER BY id"
    before = made.rows(state)
    assert "is at format 3" in user.migrate()
    assert made.rows(state) == before != []


def test_a_migration_that_fails_leaves_no_half(postgres: Postgres, user: User) -> None:
    made = postgres.new_database()
    made.sql("CREATE TABLE runs (distance INTEGER); INSERT INTO runs VALUES (42)")
    error = user.using(made.settings).fail("db", "migrate")
    assert '"runs" already exists' in error
    assert len(error) < 1000
    assert made.sql("SELECT to_regclass('documents'), distance FROM runs") == "|42"


def test_a_newer_database_is_refused(postgres: Postgres, user: User) -> None:
    made = postgres.new_database()
    made.sql("CREATE TABLE ares_migrations AS SELECT 99 AS version")
    assert "a newer ares wrote it (format 99" in user.using(made.settings).fail("db", "migrate")
    assert made.sql("SELECT to_regclass('documents'), version FROM ares_migrations") == "|99"


@pytest.mark.parametrize("form", ["url", "variables"])
def test_an_audit_is_stored_over_tls(database: Postgres, user: User, form: str) -> None:
    url = f"{database.url}?sslmode=verify-full&sslrootcert={database.authority}"
    variables = {
        "POSTGRES_HOST": "127.0.0.1",
        "POSTGRES_PORT": str(database.port),
        "POSTGRES_USER": database.user,
        "POSTGRES_PASSWORD": PASSWORD,
        "POSTGRES_DB": database.database,
        "POSTGRES_SSL": "true",
        "POSTGRES_SSL_CA": str(database.authority),
    }
    user = user.using(
        {"ARES_DATABASE_URL": url} if form == "url" else variables, ARES_LOG_LEVEL="trace"
    )
    memory = user.audit()["memory"]
    assert set(outcomes(memory).values()) == {"ok"}
    stored = database.rows("SELECT class FROM findings WHERE run = :'id'", id=memory["run"])
    assert stored == [{"class": "missing-signer"}]
    assert user.json("runs")["runs"][0]["id"] == memory["run"]
    assert f"`{database.database}` at 127.0.0.1" in user.run("doctor").stdout
    assert not (user.folder / "home/ares.db").exists()
    assert user.files_with_secrets() == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no TLS", "no encryption"),
        ("no authority", "invalid peer certificate"),
        ("another authority", "invalid peer certificate"),
        ("another name", 'not valid for name "localhost"'),
        ("wrong password", "password authentication failed"),
        ("down", "Connection refused"),
    ],
)
def test_a_failed_connection_stops_runs_and_not_an_audit(
    database: Postgres, user: User, fault: str, cause: str
) -> None:
    with closed_port() as port:
        changes = {
            "no TLS": {"POSTGRES_SSL": "false"},
            "no authority": {"POSTGRES_SSL": "true", "POSTGRES_SSL_CA": ""},
            "another authority": {"POSTGRES_SSL_CA": str(certificates(user.folder).authority)},
            "another name": {"ARES_DATABASE_URL": database.url.replace("127.0.0.1", "localhost")},
            "wrong password": replace(database, password="wrong-w0rd").settings,
            "down": replace(database, port=port).settings,
        }
        user = user.using(database.settings, changes[fault])
        assert cause in user.fail("runs")
        assert cause in warning(user.audit())
        assert user.run("audit", "till", "--fail-on=never").returncode == 0
    assert user.files_with_secrets() == []


@pytest.mark.parametrize("role", ["anon", "authenticated"])
def test_supabases_public_roles_have_no_access(database: Postgres, role: str) -> None:
    granted = """SELECT DISTINCT relname FROM pg_class, aclexplode(relacl)
        WHERE relnamespace = 'public'::regnamespace AND grantee IN (0, :'role'::regrole)"""
    assert database.rows(granted, role=role) == []
    searched = {it["relname"] for it in database.rows(granted, role="service_role")}
    assert searched == {"terms", "chunks", "embeddings", "documents"}
    search = "SET ROLE service_role; SELECT count(*) FROM hybrid_search('signer')"
    assert database.superuser().psql(search).stderr == ""
    for call in ("hybrid_search('signer')", "count_terms()"):
        result = database.superuser().psql(f"SET ROLE {role}; SELECT {call}")
        assert "permission denied" in result.stderr


def test_offline_connects_to_nothing(database: Postgres, bolt: Bolt, user: User) -> None:
    with (
        proxying(database.port) as store,
        proxying(bolt.port) as graph,
        serving(postgrest(database)) as supabase,
        serving(embeddings) as embedder,
    ):
        user = user.using(
            replace(database, port=store.port).settings,
            replace(bolt.new_database(), port=graph.port).settings,
            SUPABASE_URL=supabase.url,
            SUPABASE_SERVICE_ROLE_KEY=KEY,
            EMBEDDINGS_BASE_URL=embedder.url,
        )
        states = outcomes(user.audit("--offline")["memory"])
        skipped = {name for name, outcome in states.items() if outcome == "skipped"}
        assert skipped == {"postgres", "neo4j", "supabase", "embeddings"}
        for command in ("ingest notes", "recall signer", "runs", "triage"):
            user.json(*command.split(), "--offline")
        connections = [it.connections for it in (store, graph, supabase, embedder)]
        assert connections == [0, 0, 0, 0]
        user.json("recall", "signer")
        assert all(it.connections for it in (store, graph, supabase, embedder))


def contents(graph: Bolt) -> tuple[list[str], list[str]]:
    nodes = graph.cypher("MATCH (it:Ares) RETURN labels(it) AS labels, properties(it) AS fields")
    edges = graph.cypher(
        "MATCH (a)-[it]->(b) RETURN a.id, b.id, type(it) AS type, properties(it) AS fields"
    )
    return (
        sorted(json.dumps(node, sort_keys=True) for node in nodes),
        sorted(json.dumps(edge, sort_keys=True) for edge in edges),
    )


@pytest.fixture(scope="module")
def mirrored(bolt: Bolt, tmp_path_factory: pytest.TempPathFactory) -> tuple[User, Bolt]:
    """After a migration, an ingest and an audit. A test that adds to it takes that out again."""
    graph = bolt.new_database()
    user = new_user(tmp_path_factory.mktemp("mirrored")).using(
        graph.settings, ARES_LOG_LEVEL="trace"
    )
    assert "holds the graph" in user.migrate()
    assert user.json("ingest", "notes")["added"] == len(NOTES)
    assert set(outcomes(user.audit()["memory"]).values()) == {"ok"}
    return user, graph


def test_the_graph_has_typed_nodes_and_edges(mirrored: tuple[User, Bolt]) -> None:
    user, graph = mirrored
    rows = graph.cypher(
        """MATCH (a:Ares)-[it]->(b:Ares) RETURN type(it) AS type,
        labels(a) AS a, a.name AS origin, labels(b) AS b, b.name AS target"""
    )

    def kind(labels: list[str]) -> str:
        (only,) = set(labels) - {"Ares"}
        return only

    edges = Counter(
        f"{kind(it['a'])} {it['origin']} {it['type']} {kind(it['b'])} {it['target']}" for it in rows
    )
    finding = user.audit()["findings"][0]["fingerprint"]
    assert {edge: count for edge, count in edges.items() if " DISCUSSES " not in edge} == {
        "Program till EXPOSES Instruction set_fee": 1,
        "Instruction set_fee TAKES AccountType Till": 1,
        f"Finding {finding} FOUND_IN Instruction set_fee": 1,
        f"Finding {finding} INSTANCE_OF Class missing-signer": 1,
    }
    assert edges["Document Quokka report DISCUSSES Class missing-signer"] == 1
    assert graph.cypher("MATCH (it:AresFormat) RETURN it.version AS version") == [{"version": 1}]
    assert user.files_with_secrets() == []


def test_the_graph_holds_names_and_no_text(mirrored: tuple[User, Bolt]) -> None:
    everything = json.dumps(contents(mirrored[1]))
    assert "set_fee" in everything
    for text in ("ctx.accounts", "UncheckedAccount", "has_one", "keeper", "was drained"):
        assert text not in everything


@pytest.mark.parametrize(
    ("query", "kind", "title"),
    [
        pytest.param("quokka report", "writing", "Quokka", id="document"),
        pytest.param("set_fee", "finding", "set_fee", id="instruction, finding"),
        pytest.param("till", "finding", "set_fee", id="program, instruction, finding"),
        pytest.param("quokka report", "bug", "missing-signer", id="document, class, document"),
        pytest.param("missing signer", "bug", "missing-signer", id="class, document"),
    ],
)
def test_recall_walks_the_graph_as_it_does_in_sql(
    mirrored: tuple[User, Bolt], query: str, kind: str, title: str
) -> None:
    user = mirrored[0]
    found = user.recall(query, "neo4j")
    assert any(it["kind"] == kind and title in it["title"] for it in found), titles(found)
    assert "Numbat report" not in titles(found)
    in_sql = user.using(NEO4J_URI="").recall(query, "graph")
    assert [it["id"] for it in found] == [it["id"] for it in in_sql]


def test_both_graphs_choose_alike_among_too_many_edges(bolt: Bolt, user: User) -> None:
    user = user.using(bolt.new_database().settings)
    user.migrate()
    for number in range(150):
        write(user.folder / f"many/{number}.md", f"# Case {number}\n\nA missing signer.\n")
    user.json("ingest", "many")
    found = titles(user.recall("missing signer", "neo4j"))
    assert 0 < sum(title.startswith("Case") for title in found) < 150
    assert found == titles(user.using(NEO4J_URI="").recall("missing signer", "graph"))


def test_doing_it_all_again_adds_nothing(mirrored: tuple[User, Bolt]) -> None:
    user, graph = mirrored
    before = contents(graph)
    assert user.json("ingest", "notes")["unchanged"] == len(NOTES)
    user.audit()
    assert contents(graph) == before
    user.migrate()
    assert contents(graph) == before


def test_audits_at_once_all_reach_the_graph(mirrored: tuple[User, Bolt]) -> None:
    user, graph = mirrored
    before = contents(graph)

    def audit(_: int) -> None:
        memory = user.audit()["memory"]
        assert set(outcomes(memory).values()) == {"ok"}, memory["sources"]

    at_once(audit, 8)
    assert contents(graph) == before


def test_cypher_stays_text_until_it_is_forgotten(mirrored: tuple[User, Bolt]) -> None:
    user, graph = mirrored
    before = contents(graph)
    title = "x'}) DETACH DELETE node // \"}) MATCH (n) SET n:Broken $rows {row}; é"
    write(user.folder / "odd/odd.md", f"# {title}\n\nAbout a missing signer.\n")
    user.json("ingest", "odd")
    assert title in titles(user.recall(title, "neo4j"))
    added = set(contents(graph)[0]) - set(before[0])
    assert [json.loads(node)["fields"]["name"] for node in added] == [title]
    assert user.json("ingest", "odd", "--forget")["removed"] == 1
    assert title not in titles(user.recall(title, "neo4j"))
    assert contents(graph) == before


def test_bolt_over_tls(mirrored: tuple[User, Bolt], tmp_path: Path) -> None:
    user, graph = mirrored
    tls = certificates(tmp_path)
    with proxying(graph.port, tls) as proxy:
        user = user.using(NEO4J_URI=f"bolt+s://127.0.0.1:{proxy.port}")
        assert "invalid peer certificate" in warning(user.json("recall", "signer"))
        user = user.using(NEO4J_CA=str(tls.authority))
        assert "Quokka report" in titles(user.recall("quokka report", "neo4j"))
        user = user.using(NEO4J_URI=f"bolt+s://localhost:{proxy.port}")
        assert "not valid for name" in warning(user.json("recall", "signer"))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("down", "Connection refused"),
        ("wrong password", "NEO4J_PASSWORD"),
        ("unmigrated", "run `ares db migrate`"),
        ("newer", "a newer ares wrote it"),
    ],
)
def test_an_unusable_graph_server_is_a_warning(
    bolt: Bolt, user: User, fault: str, cause: str
) -> None:
    graph = bolt.new_database()
    if fault == "newer":
        graph.cypher("CREATE (:AresFormat {version: 99})")
    with closed_port() as port:
        changes = {
            "down": replace(graph, port=port).settings,
            "wrong password": {"NEO4J_PASSWORD": f"wrong-{PLAIN_PASSWORD}"},
        }
        user = user.using(graph.settings, changes.get(fault, {}))
        report = user.audit()
        assert cause in warning(report)
        assert outcomes(report["memory"])["neo4j"] == "failed"
        assert user.json("runs")["runs"][0]["id"] == report["memory"]["run"]
        assert cause in user.json("ingest", "notes", status=3)["warnings"][0]
        found = user.json("recall", "bananas")
    assert titles(found["results"]) == ["Numbat report"]
    assert cause in warning(found)
    assert contents(graph) == ([], [])


def embeddings(request: Request) -> Reply:
    """Knows one thing: that bananas are fruit."""
    assert request.path == "/embeddings"
    vectors = [
        [1, -1, 0.5] if re.search("Bananas|fruit", text) else [-1, 1, 0.5]
        for text in request.json()["input"]
    ]
    data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    return Reply(json.dumps({"data": data}))


def refusal(status: int, code: str, message: str) -> Reply:
    body = {"code": code, "message": message, "details": None, "hint": None}
    return Reply(json.dumps(body), status, {"content-type": "application/json"})


def postgrest(database: Postgres) -> Script:
    """Calls the real function as PostgREST does: by its arguments' names, cast from JSON."""

    def answer(request: Request) -> Reply:
        keys = (request.headers.get("apikey"), request.headers.get("authorization"))
        if keys not in [(KEY, None), (OLD_KEY, f"Bearer {OLD_KEY}")]:
            return refusal(401, "PGRST301", f"Invalid key: {keys}")
        assert (request.method, request.path) == ("POST", "/rest/v1/rpc/hybrid_search")
        assert request.headers["content-type"] == "application/json"
        declared = database.rows(
            """SELECT name, type::regtype::TEXT FROM pg_proc,
            unnest(proargnames[:pronargs], proargtypes::oid[]) AS argument (name, type)
            WHERE proname = 'hybrid_search'"""
        )
        types, names = {it["name"]: it["type"] for it in declared}, request.json().keys()
        if not names <= types.keys():
            return refusal(404, "PGRST202", "Could not find the function in the schema cache")
        columns = ", ".join(f"{name} {types[name]}" for name in names)
        arguments = ", ".join(f"{name} := body.{name}" for name in names)
        rows = database.superuser().sql(
            f"""BEGIN READ ONLY; SET LOCAL ROLE service_role;
            SELECT coalesce(json_agg(found), '[]') FROM json_to_record(:'body') AS body ({columns}),
            hybrid_search({arguments}) AS found""",
            body=request.body.decode(),
        )
        return Reply(rows, headers={"content-type": "application/json"})

    return answer


@pytest.mark.parametrize("key", [KEY, OLD_KEY], ids=["secret key", "JWT"])
def test_supabase_is_searched_by_words(database: Postgres, user: User, key: str) -> None:
    with serving(postgrest(database)) as server:
        user = user.using(
            SUPABASE_URL=server.url, SUPABASE_SERVICE_ROLE_KEY=key, ARES_LOG_LEVEL="trace"
        )
        (found,) = user.recall("do 'bananas' & !zebras:* ripen?", "supabase")
        assert server.requests[0].json()["query_embedding"] is None
        assert user.recall("fruit", "supabase") == []
        assert outcomes(user.audit()["memory"])["supabase"] == "ok"
    assert (found["title"], found["text"]) == ("Numbat report", "Bananas ripen in the dark.")
    assert found["source"].endswith("numbat.md")
    assert not any(re.search(rb"keeper|set_fee", request.body) for request in server.requests)
    assert user.files_with_secrets() == []


@pytest.mark.parametrize("source", ["supabase", "hybrid"])
def test_pgvector_finds_by_meaning(database: Postgres, user: User, source: str) -> None:
    with serving(postgrest(database)) as server, serving(embeddings) as embedder:
        supabase = {"SUPABASE_URL": server.url, "SUPABASE_SERVICE_ROLE_KEY": KEY}
        user = user.using(supabase if source == "supabase" else database.settings)
        user = user.using(EMBEDDINGS_BASE_URL=embedder.url)
        user.migrate()
        found = user.recall("fruit", source, limit=10)
    assert titles(it for it in found if it["kind"] == "writing")[:1] == ["Numbat report"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (refusal(401, "PGRST301", KEY), "check SUPABASE_SERVICE_ROLE_KEY"),
        (refusal(403, "42501", KEY), "check SUPABASE_SERVICE_ROLE_KEY"),
        (refusal(404, "PGRST202", KEY), "`ares db migrate`"),
        (refusal(300, "PGRST203", KEY), "HTTP 300"),
        (refusal(503, "PGRST000", KEY), "HTTP 503"),
        (Reply(f"<p>{KEY}</p>"), "not the JSON"),
    ],
    ids=["401", "403", "404", "300", "503", "HTML"],
)
def test_a_supabase_error_is_a_warning(user: User, reply: Reply, cause: str) -> None:
    with serving(lambda _: reply) as server:
        report = user.using(SUPABASE_URL=server.url, SUPABASE_SERVICE_ROLE_KEY=KEY).audit()
    assert cause in warning(report)
    states = outcomes(report["memory"])
    assert {name for name, outcome in states.items() if outcome != "ok"} == {"supabase"}
    assert user.files_with_secrets() == []


def test_a_key_that_supabase_sends_back_is_not_shown(user: User) -> None:
    fields = ("chunk_id", "doc_id", "content", "class", "title", "heading", "source", "licence")
    with serving(lambda _: Reply(json.dumps([dict.fromkeys(fields, KEY)]))) as server:
        user = user.using(SUPABASE_URL=server.url, SUPABASE_SERVICE_ROLE_KEY=KEY)
        assert [it["text"] for it in user.recall("bananas", "supabase")] == ["[redacted]"]
