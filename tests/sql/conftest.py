"""Real engines. Servers listen only on a socket in a temporary folder of their own."""

import csv
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest


class Engine:
    def __init__(self, name, connection, errors):
        self.name, self.errors, self._cursor = name, errors, connection.cursor()
        self.dialect = name.removesuffix(" typed")

    def run(self, statement):
        self._cursor.execute(statement)
        return self._cursor

    def load(self, path, separator=","):
        """A CSV file as the table t: as text, unless the engine is to find the types."""
        self.run("DROP TABLE IF EXISTS t")
        if self.name == "duckdb typed":
            self.run(f"CREATE TABLE t AS FROM read_csv('{path}', delim='{separator}')")
            return
        with open(path, encoding="utf-8", newline="") as file:
            names, *rows = csv.reader(file, delimiter=separator)
        self.create(dict.fromkeys(names, "TEXT"), rows)

    def create(self, types, rows):
        columns = (f'''"{name.replace('"', '""')}" {kind}''' for name, kind in types.items())
        self.run("DROP TABLE IF EXISTS t")
        self.run(f"CREATE TABLE t ({', '.join(columns)})")
        row = ", ".join(["%s" if self.name in ("postgres", "mysql") else "?"] * len(types))
        values = ", ".join([f"({row})"] * len(rows))
        self._cursor.execute(f"INSERT INTO t VALUES {values}", [v for row in rows for v in row])

    def answers(self, expression):
        return [answer for (answer,) in self.run(f"SELECT {expression} FROM t").fetchall()]


@contextmanager
def _server(prepare, serve, connect, refusal, stop):
    """The commands are functions of the folder. Servers refuse to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(prepare(folder), check=True, **options)
        with subprocess.Popen(serve(folder), stderr=subprocess.DEVNULL, **options) as process:
            try:
                with closing(_when_ready(process, lambda: connect(folder), refusal)) as connection:
                    yield connection
            finally:
                process.send_signal(stop)


def _when_ready(process, connect, refusal):
    for _ in range(600):
        assert process.poll() is None, "the server has stopped"
        try:
            return connect()
        except refusal:
            time.sleep(0.1)
    return connect()


def _postgres(stack):
    driver = pytest.importorskip("pg8000.dbapi")
    if not (programs := max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)):
        pytest.skip("PostgreSQL is not installed")
    options = "--no-sync --auth=trust --username=test --encoding=UTF8 --locale=C.UTF-8"
    server = _server(
        lambda folder: [programs, *options.split(), f"{folder}/data"],
        lambda folder: [programs.with_name("postgres"), "-FD", "data", "-h", "", "-k", folder],
        lambda folder: driver.connect(
            "test", database="postgres", unix_sock=f"{folder}/.s.PGSQL.5432"
        ),
        driver.Error,
        signal.SIGINT,
    )
    connection = stack.enter_context(server)
    connection.autocommit = True
    return connection, driver.Error


def _mariadb(stack):
    driver = pytest.importorskip("pymysql")
    if not (program := shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("MariaDB is not installed")

    def options(folder):
        own = [
            f"--datadir={folder}/data",
            f"--tmpdir={folder}",
        ]  # servers would delete shared files
        return ["--no-defaults", *own, "--innodb-log-file-size=4M"]

    def connect(folder):
        if not Path(folder, "socket").exists():  # the driver would leave its own end open
            raise driver.Error
        return driver.connect(unix_socket=f"{folder}/socket", user="root", autocommit=True)

    server = _server(
        lambda at: ["mariadb-install-db", *options(at), "--auth-root-authentication-method=normal"],
        lambda at: [program, *options(at), "--skip-networking", f"--socket={at}/socket"],
        connect,
        driver.Error,
        signal.SIGTERM,
    )
    connection = stack.enter_context(server)
    connection.query("CREATE DATABASE own CHARACTER SET utf8mb4")
    connection.select_db("own")
    connection.query("SET sql_mode = 'ANSI', default_storage_engine = 'MyISAM'")
    return connection, driver.Error


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "duckdb typed", "postgres", "mysql"])
def engine(request):
    with ExitStack() as stack:
        if request.param == "sqlite":
            opened = stack.enter_context(closing(sqlite3.connect(":memory:"))), sqlite3.Error
        elif "duckdb" in request.param:
            duckdb = pytest.importorskip("duckdb")
            opened = stack.enter_context(duckdb.connect(config={"threads": 1})), duckdb.Error
        else:
            opened = (_postgres if request.param == "postgres" else _mariadb)(stack)
        own = Engine(request.param, *opened)
        if "duckdb" in request.param:
            own.run("SET TimeZone = 'America/St_Johns'")
        yield own
