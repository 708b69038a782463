"""A throwaway PostgreSQL server on loopback, and what may stand between it and its clients."""

import os
import secrets
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from sqlalchemy import make_url
from tenacity import Retrying, stop_after_delay, wait_fixed

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


def programs():
    """The folder of the server's programs, which Debian keeps off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def at_port(url, port):
    return make_url(url).set(port=port).render_as_string(hide_password=False)


class Postgres:
    def __enter__(self):
        self.folder, self.port, self.password = Path(tempfile.mkdtemp()), free_port(), secrets.token_hex()
        self.user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        (self.folder / "password").write_text(self.password)
        for path in (self.folder, self.folder / "password") if self.user else ():
            shutil.chown(path, self.user)
        self._run("initdb", "-U", "test", "--pwfile=password", "--auth=md5", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    @contextmanager
    def frozen(self):
        """The server's processes are stopped, and its connections stay open."""
        with self._connect() as connection:
            rows = connection.execute("SELECT pid FROM pg_stat_activity").fetchall()
        main = int((self.folder / "data/postmaster.pid").read_text().split()[0])

        def send(number):
            for (pid,) in [(main,), *rows]:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    @contextmanager
    def pgbouncer(self, url, servers):
        """Gives the URL of a PgBouncer in transaction mode, which shares that many connections to the server."""
        port = free_port()
        (self.folder / "users").write_text(f'"test" "{self.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = md5\nauth_file = users\n"
            f"pool_mode = transaction\ndefault_pool_size = {servers}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([PGBOUNCER, "--quiet", "pgbouncer.ini"], cwd=self.folder, user=self.user) as process:
            try:
                retrying = Retrying(stop=stop_after_delay(30), wait=wait_fixed(0.02))
                retrying(socket.create_connection, ("127.0.0.1", port)).close()
                yield at_port(url, port)
            finally:
                process.kill()

    def new_database(self, name):
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://test:{self.password}@127.0.0.1:{self.port}/{name}"

    def _connect(self):
        return psycopg.connect(f"postgresql://test:{self.password}@127.0.0.1:{self.port}/postgres", autocommit=True)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)


class Proxy:
    """Passes bytes to and from the server. A connection that has gone silent stays open at both ends."""

    def __init__(self, url):
        self._server = ("127.0.0.1", make_url(url).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = at_port(url, self._listener.getsockname()[1])
        self.accepted = 0
        self.silent_from = None
        """Once a client sends these bytes, every connection goes silent."""
        self.accepts_after_silence = False
        self._peers, self._silent, self._stopped = {}, [], False
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped = True
        self._thread.join()
        for end in (self._listener, *self._peers, *self._silent):
            end.close()

    def _serve(self):
        while not self._stopped:
            listening = [self._listener] if self.accepts_after_silence or not self._silent else []
            for end in select.select([*listening, *self._peers], [], [], 0.02)[0]:
                if end is self._listener:
                    client, server = end.accept()[0], socket.create_connection(self._server)
                    self._peers |= {client: server, server: client}
                    self.accepted += 1
                elif end in self._peers:
                    self._forward(end)

    def _forward(self, end):
        with suppress(ConnectionError):
            if data := end.recv(1 << 16):
                if self.silent_from is not None and self.silent_from in data:
                    self._silent += self._peers
                    self._peers, self.silent_from = {}, None
                else:
                    self._peers[end].sendall(data)
                return
        for closed in (end, self._peers[end]):
            del self._peers[closed]
            closed.close()
