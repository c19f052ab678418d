"""Postgres, MySQL and MinIO, started on loopback from the programs that this machine has."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import boto3
import psycopg
import requests

ROOT = Path(__file__).resolve().parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=90):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.05)
    return value


def answers(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.RequestException:
        return False


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ.get("PATH", ""), *map(str, debian), "/usr/sbin", str(ROOT / ".ci/tools/bin")]
    return shutil.which(name, path=os.pathsep.join(folders))


class Postgres:
    def __init__(self, standby_of=None, socket_folder=""):
        self._socket_folder = socket_folder
        self._programs = Path(find_program("initdb")).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="lakeward-postgres-"))
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        if standby_of:
            primary = f"postgresql://lakeward@127.0.0.1:{standby_of.port}"
            self._run(
                "pg_basebackup",
                f"--dbname={primary}",
                "--write-recovery-conf",
                "--checkpoint=fast",
                "--no-sync",
            )
            self.start()
            return
        self._run(
            "initdb", "--username=lakeward", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        # In the file, so that ALTER SYSTEM can change them.
        with (self._folder / "data/postgresql.conf").open("a") as settings:
            settings.write("max_connections = 300\nwal_level = logical\nmax_replication_slots = 20\n")
        self.start()

    def start(self):
        sockets = f"-c listen_addresses=127.0.0.1 -c unix_socket_directories={self._socket_folder}"
        options = f"-p {self.port} {sockets} -c fsync=off"
        self._run("pg_ctl", "--wait", "--log", "log", "--options", options, "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "--wait", f"--mode={mode}", "stop")

    def promote(self):
        self._run("pg_ctl", "--wait", "promote")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        name, server = f"test_{uuid.uuid4().hex}", f"postgresql://lakeward@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            # A locale that does not sort by bytes, as most installations have.
            connection.execute(
                f"CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
            )
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


class PgBouncer:
    """In transaction mode, with fewer connections than its clients have, so that they are sure to share them."""

    def __init__(self, postgres):
        self._folder = Path(tempfile.mkdtemp(prefix="lakeward-pgbouncer-"))
        self._folder.chmod(0o755)
        self._postgres = postgres
        self.port = free_port()
        (self._folder / "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=lakeward\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\nmax_client_conn = 500\n"
        )
        self._process = subprocess.Popen(
            [find_program("pgbouncer"), "--quiet", self._folder / "settings"],
            user="nobody" if os.geteuid() == 0 else None,
        )
        wait_for(self._listens, "PgBouncer")

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")

    def remove(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Mysql:
    """With GTIDs and compressed transactions. Its `root` has no password."""

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="lakeward-mysql-"))
        self.port = free_port()
        self._command = [find_program("mysqld"), "--no-defaults", f"--datadir={self._folder / 'data'}"]
        self._command += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run([*self._command, "--initialize-insecure"], check=True, capture_output=True)
        options = [
            f"--port={self.port}",
            "--bind-address=127.0.0.1",
            f"--socket={self._folder / 'socket'}",
            "--mysqlx=OFF",
            "--gtid-mode=ON",
            "--enforce-gtid-consistency=ON",
            "--binlog-transaction-compression=ON",
            "--default-time-zone=+00:00",
            "--sync-binlog=0",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        self._process = subprocess.Popen([*self._command, *options], stderr=subprocess.DEVNULL)
        wait_for((self._folder / "socket").exists, "MySQL", seconds=300)

    def remove(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


class Minio:
    access_key = "lakeward-test"
    secret_key = "lakeward-test-secret-0123456789abcdef"
    kms_key = "test-key"

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="lakeward-minio-"))
        self.endpoint = f"http://127.0.0.1:{free_port()}"
        self.start()
        self.s3 = self.client(self.access_key, self.secret_key)

    def start(self):
        environment = os.environ | {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_KMS_SECRET_KEY": f"{self.kms_key}:{'A' * 43}=",
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [
            find_program("minio"),
            "server",
            "--quiet",
            "--address",
            self.endpoint.removeprefix("http://"),
        ]
        command += ["--certs-dir", self._folder / "certs", self._folder / "data"]
        self._process = subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_for(lambda: answers(f"{self.endpoint}/minio/health/cluster"), "MinIO")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def client(self, access_key, secret_key, session_token=None):
        session = boto3.Session(access_key, secret_key, session_token, region_name="us-east-1")
        return session.client("s3", endpoint_url=self.endpoint)

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex}"
        self.s3.create_bucket(Bucket=name)
        return name

    def new_warehouse(self):
        """The environment of a server whose warehouse is a new bucket."""
        return {
            "LAKEWARD_WAREHOUSE": f"s3://{self.new_bucket()}/warehouse",
            "LAKEWARD_S3_ENDPOINT": self.endpoint,
            # This release does not confine write keys, so by default DuckDB and PyIceberg could not write.
            "LAKEWARD_S3_ACCESS": "vend",
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": "us-east-1",
        }
