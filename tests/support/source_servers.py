"""Servers that sources are read from, each on a free loopback port for the length of the test run."""

import ipaddress
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

PASSWORD = "p@ss:w/rd 9"


@dataclass(frozen=True)
class Server:
    url: str
    """Where `folder` is served."""
    connection: dict
    """A source's `connection` settings."""
    folder: Path | None = None


def _program(name, package):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/libexec")
    return found or pytest.skip(f"{name} is not installed: install the system package `{package}`")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            deadline = time.monotonic() + 180
            while True:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port), 180) as probe:
                    if probe.recv(1):
                        break
                assert process.poll() is None, f"{command[0]} stopped"
                assert time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.05)
            yield
        finally:
            process.kill()


@pytest.fixture(scope="session")
def sftp_server(tmp_path_factory):
    """OpenSSH. Its user `loader`, with a key and `PASSWORD`, exists only for it, through nss_wrapper."""
    sshd, home, port = _program("sshd", "openssh-server"), tmp_path_factory.mktemp("sshd"), _free_port()
    wrapper = next((path for lib in Path("/usr").glob("lib*") for path in lib.glob("*/libnss_wrapper.so")), None)
    if wrapper is None:
        pytest.skip("nss_wrapper is not installed: install the system package `libnss-wrapper`")
    for name in ("host", "client"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / name], check=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "rsa", "-b", "2048", "-N", "", "-f", home / "host-rsa"], check=True)
    fingerprint = subprocess.check_output(["ssh-keygen", "-l", "-f", home / "host.pub"], text=True).split()[1]
    hashed = subprocess.check_output(["openssl", "passwd", "-6", PASSWORD], text=True).strip()
    (files := home / "files").mkdir()
    users = f"loader:{hashed}:{os.getuid()}:{os.getgid()}::{files}:/bin/sh\nsshd:x:65534:65534::/run/sshd:/bin/false\n"
    (home / "passwd").write_text(users)
    (home / "group").write_text(f"loader:x:{os.getgid()}:\n")
    settings = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {home}/host", f"AuthorizedKeysFile {home}/client.pub"]
    settings += [f"HostKey {home}/host-rsa"]
    settings += ["AllowUsers loader", "PermitRootLogin yes", "StrictModes no", "UsePAM no", "PidFile none"]
    settings += ["Subsystem sftp internal-sftp", "ForceCommand internal-sftp", "DisableForwarding yes"]
    (home / "config").write_text("\n".join(settings))
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    env = {"LD_PRELOAD": str(wrapper), "NSS_WRAPPER_PASSWD": f"{home}/passwd", "NSS_WRAPPER_GROUP": f"{home}/group"}
    command = [sshd, "-D", "-e", "-f", home / "config"]
    # Newer versions shut out an address after a few wrong passwords.
    lenient = ["-o", "PerSourcePenalties=no"]
    command += lenient * (subprocess.run([*command, "-t", *lenient], env=env, capture_output=True).returncode == 0)
    with _running(command, port, env=env):
        connection = {"key_file": str(home / "client"), "host_key": fingerprint, "settle_seconds": 0}
        yield Server(f"sftp://loader@127.0.0.1:{port}{files}", connection, files)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """One PEM file with a key and a self-signed certificate for 127.0.0.1."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed, pem = builder.add_extension(hosts, False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path_factory.mktemp("tls") / "server.pem").write_bytes(private + signed.public_bytes(pem))
    return path


@contextmanager
def _ftp(folder, scheme, **settings):
    from pyftpdlib import authorizers, handlers, ioloop, servers

    logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
    (users := authorizers.DummyAuthorizer()).add_user("loader", PASSWORD, str(folder))
    base = handlers.TLS_FTPHandler if scheme == "ftps" else handlers.FTPHandler
    handler = type("Handler", (base,), {"authorizer": users, "auth_failed_timeout": 0.01, **settings})
    server, stop = servers.FTPServer(("127.0.0.1", 0), handler, ioloop.IOLoop()), threading.Event()

    def serve():
        while not stop.is_set():
            server.ioloop.loop(0.05, blocking=False)
        server.close_all()

    (thread := threading.Thread(target=serve, daemon=True)).start()
    try:
        yield f"{scheme}://loader@127.0.0.1:{server.address[1]}"
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def ftp_server(tmp_path_factory):
    with _ftp(folder := tmp_path_factory.mktemp("ftp"), "ftp") as url:
        yield Server(url, {"password": PASSWORD, "settle_seconds": 0}, folder)


@pytest.fixture
def ftps_server(tmp_path_factory, certificate):
    tls = {"certfile": str(certificate), "tls_control_required": True, "tls_data_required": True}
    with _ftp(folder := tmp_path_factory.mktemp("ftps"), "ftps", **tls) as url:
        yield Server(url, {"password": PASSWORD, "ca_file": str(certificate), "settle_seconds": 0}, folder)


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        server.stop()


@pytest.fixture
def s3_server(s3_endpoint):
    """An empty bucket. It has no `folder`: write to it with `mdm.connectors.s3.s3_client`."""
    from mdm.connectors.s3 import s3_client
    from mdm.model.locations import Location

    connection = {"endpoint": s3_endpoint, "region": "us-east-1", "access_key": "test", "secret_key": "not-a-secret"}
    bucket = uuid.uuid4().hex
    with s3_client(Location(path=f"s3://{bucket}", connection=connection), Path()) as client:
        client.create_bucket(Bucket=bucket)
    return Server(f"s3://{bucket}", connection)


@pytest.fixture(scope="session")
def mariadb_server():
    """The URL, less the database's name."""
    install, daemon = (_program(name, "mariadb-server") for name in ("mariadb-install-db", "mariadbd"))
    port, password = _free_port(), uuid.uuid4().hex
    with tempfile.TemporaryDirectory(prefix="mdm-mariadb-") as folder:
        shared = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        shared += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run([install, *shared, "--skip-test-db"], check=True, capture_output=True)
        Path(folder, "start.sql").write_text(f"GRANT ALL ON *.* TO mdm@'127.0.0.1' IDENTIFIED BY '{password}';\n")
        options = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--skip-name-resolve"]
        options += [f"--init-file={folder}/start.sql", "--character-set-server=utf8mb4"]
        with _running([daemon, *shared, *options, "--innodb-flush-log-at-trx-commit=0"], port):
            yield f"mariadb://mdm:{password}@127.0.0.1:{port}"


@pytest.fixture
def mariadb_url(mariadb_server):
    """An empty MariaDB database."""
    import sqlalchemy

    name, url = f"test_{uuid.uuid4().hex}", mariadb_server.replace("mariadb:", "mariadb+pymysql:")
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{mariadb_server}/{name}"
