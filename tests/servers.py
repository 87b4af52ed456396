"""A real Dask scheduler with its workers, and a real PostgreSQL, on 127.0.0.1."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.parse
from contextlib import contextmanager
from pathlib import Path

import distributed

PASSWORD = "s3cr@t/w0rd"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    """Its workers run in an empty folder, so they can't read the client's files by their names."""

    def __init__(self, folder):
        self.address, self.workers, self._folder = f"tcp://127.0.0.1:{free_port()}", [], folder
        self._scheduler = self._start("scheduler", "--host", self.address)

    def have(self, count):
        self.workers = [each for each in self.workers if each.poll() is None]
        while len(self.workers) < count:
            options = "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"
            self.workers.append(self._start("worker", self.address, *options))
        with distributed.Client(self.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=60)
        return self.address

    def stop(self):
        for process in (*self.workers, self._scheduler):
            process.kill()
            process.wait()

    def _start(self, *arguments):
        web = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *web]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, cwd=self._folder, **quiet)


@contextmanager
def dask_cluster():
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        try:
            yield cluster
        finally:
            cluster.stop()


def postgres_programs():
    """Their folder, or None. Debian keeps it off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


@contextmanager
def postgres_server():
    """Yields its URL, with the password."""
    programs, port = postgres_programs(), free_port()
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # It refuses root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", Path(folder, "data"), *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "lab", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")
        listening = f"-h 127.0.0.1 -p {port} -c unix_socket_directories="
        run("pg_ctl", "-w", "-l", "log", "-o", listening, "start")
        try:
            quoted = urllib.parse.quote(PASSWORD, safe="")
            yield f"postgresql://lab:{quoted}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
