import gzip
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import paramiko
import pytest
from source_servers import PASSWORD

from mdm.connectors import stores
from mdm.connectors.locations import open_location, read_location
from mdm.connectors.readers import ReadOptions
from mdm.connectors.s3 import s3_client
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location

ONE, TWO = b"id,name\n1,Ann\n2,Bob\n", b"NAME;id\nCy;3\n"
ROWS = [("1", "Ann"), ("2", "Bob"), ("3", "Cy")]


class Drop:
    """A folder of its own on a server."""

    def __init__(self, server, name):
        self.server, self.name = server, name

    def location(self, pattern, **changes):
        connection = {key: value for key, value in (self.server.connection | changes).items() if value is not None}
        return Location(path=f"{self.server.url}/{self.name}/{pattern}", connection=connection)

    def put(self, name, content):
        if self.server.folder:
            (path := self.server.folder / self.name / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        else:
            with s3_client(self.location(name), Path()) as client:
                client.put_object(Bucket=self.server.url[5:], Key=f"{self.name}/{name}", Body=content)

    def read(self, pattern, **changes):
        return open_location(self.location(pattern, **changes), Path()).collect().rows.select("id", "name").rows()


@pytest.fixture
def drop(request, tmp_path):
    from source_servers import Server

    local = Server(str(tmp_path), {}, tmp_path)
    return Drop(
        local if request.param == "local" else request.getfixturevalue(f"{request.param}_server"), tmp_path.name
    )


def on(*kinds):
    return pytest.mark.parametrize("drop", kinds, indirect=True)


@on("local", "sftp", "ftp", "ftps", "s3")
def test_a_name_a_pattern_and_a_folder_find_the_finished_files(drop):
    drop.put("in/a é.csv", ONE)
    drop.put("in/b.csv.gz", gzip.compress(TWO))
    drop.put("in/c.csv.part", b"id,name\n4,Di")
    drop.put("in/.hidden.csv", b"id,name\n5,Ed\n")
    assert drop.read("in/a é.csv") == ROWS[:2]
    for pattern in ("in/*.csv*", "in", "in/", "**/?*.csv*", "*/[ab]*"):
        assert drop.read(pattern) == ROWS, pattern
    for pattern in ("in/*.xml", "nowhere/a.csv"):
        with pytest.raises(InputError, match=r"no (such )?file"):
            drop.read(pattern)


@on("local", "sftp", "ftp", "s3")
def test_chosen_files_are_read_only_as_they_were_listed(drop):
    drop.put("a.csv", ONE)
    drop.put("b.csv", TWO)
    with stores.open_store(location := drop.location("*.csv"), Path()) as store:
        listed = stores.settled_files(store, location)
    assert [file.size for file in listed] == [len(ONE), len(TWO)]
    assert abs(listed[0].modified.timestamp() - time.time()) < 600
    assert read_location(location, ReadOptions(), listed[1:]).table.collect().rows["id"].to_list() == ["3"]
    drop.put("b.csv", TWO + b"Di;4\n")
    with pytest.raises(PassingError, match="changed while it was read"):
        read_location(location, ReadOptions(), listed[1:]).table.collect()


@on("sftp", "ftp")
def test_a_file_that_is_still_growing_is_left_alone(drop, monkeypatch):
    drop.put("a.csv", ONE)
    drop.put("b.csv", TWO)
    growing = drop.server.folder / drop.name / "b.csv"
    os.utime(growing, (time.time() + 3600,) * 2)

    class Clock:
        time = time.time

        def sleep(_):  # noqa: N805
            growing.write_bytes(growing.read_bytes() + b"Di;4\n")

    monkeypatch.setattr(stores, "time", Clock)
    opened = read_location(drop.location("*.csv", settle_seconds=None), ReadOptions())
    assert opened.table.collect().rows["id"].to_list() == ["1", "2"]
    assert [Path(name).name for name in opened.waiting] == ["b.csv"]
    assert "b.csv is still being written" in opened.table.notes[-1]
    with pytest.raises(PassingError, match="still being written"):
        drop.read("b.csv", settle_seconds=600)


@on("sftp", "ftps")
def test_a_broken_file_is_named_by_its_address(drop):
    drop.put("a.json", b'[{"id": 1},')
    with pytest.raises(InputError, match=r"^s?ftps?://127\.0\.0\.1/.*a\.json, line 1: not valid JSON"):
        drop.read("a.json")


@on("sftp")
def test_sftp_takes_a_password_or_a_key_with_a_passphrase(drop, tmp_path):
    drop.put("a.csv", ONE)
    assert drop.read("a.csv", key_file=None, password=PASSWORD) == ROWS[:2]
    with pytest.raises(ConfigError, match="refused the user, password or key"):
        drop.read("a.csv", key_file=None, password="wrong")
    key = str(shutil.copy(drop.server.connection["key_file"], tmp_path))
    subprocess.run(["ssh-keygen", "-p", "-a", "1", "-N", "open up", "-f", key], check=True, capture_output=True)
    assert drop.read("a.csv", key_file=key, passphrase="open up") == ROWS[:2]
    with pytest.raises(ConfigError, match="passphrase"):
        drop.read("a.csv", key_file=key)


@on("sftp")
def test_any_of_a_servers_host_keys_can_be_the_pinned_one(drop):
    drop.put("a.csv", ONE)
    other = subprocess.check_output(["ssh-keygen", "-l", "-f", drop.server.folder.with_name("host-rsa.pub")], text=True)
    assert drop.read("a.csv", host_key=other.split()[1]) == ROWS[:2]


@on("sftp")
def test_known_hosts_may_have_authorities_and_revoked_keys(drop, tmp_path):
    drop.put("a.csv", ONE)
    key, file = drop.server.folder.with_name("host.pub").read_text().strip(), tmp_path / "known_hosts"
    known = (
        f"@cert-authority *.example.org {key}\nbroken ssh-rsa A\n[127.0.0.1]:{urlsplit(drop.server.url).port}  {key}\n"
    )
    file.write_text(known)
    assert drop.read("a.csv", host_key=None, known_hosts=str(file)) == ROWS[:2]
    file.write_text(f"{known}@revoked * {key}\n")
    with pytest.raises(ConfigError, match="not known"):
        drop.read("a.csv", host_key=None, known_hosts=str(file))


@on("sftp")
def test_a_server_that_never_greets_is_given_up(drop, monkeypatch):
    monkeypatch.setattr(paramiko.Channel, "invoke_subsystem", lambda *_: None)
    with pytest.raises(PassingError, match="connection failed"):
        drop.read("a.csv", timeout_seconds=1)


@on("local", "sftp", "s3")
def test_files_are_put_in_a_private_folder_got_back_and_cleared(drop, tmp_path_factory):
    drop.put("kept.csv", ONE)
    (file := tmp_path_factory.mktemp("sent") / "a").write_bytes(ONE)
    with stores.open_store(drop.location(""), Path()) as store:
        store.clear("work")
        for name in ("work/job/a.csv", "work/job/out/b.csv"):
            store.put(file, name)
        store.get("work/job/out/b.csv", copy := file.with_name("b"))
        assert copy.read_bytes() == ONE
        assert not drop.server.folder or not (drop.server.folder / drop.name / "work").stat().st_mode & 0o077
        store.clear("work")
    assert drop.read("**/*.csv") == ROWS[:2]


@on("s3")
def test_a_bucket_that_refuses_to_delete_the_exchanges_files_is_an_error(drop):
    drop.put("work/a.csv", ONE)
    bucket = drop.server.url[5:]
    denial = {"Effect": "Deny", "Principal": "*", "Action": "s3:DeleteObject", "Resource": f"arn:aws:s3:::{bucket}/*"}
    with s3_client(drop.location(""), Path()) as client:
        client.put_bucket_policy(Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [denial]}))
    with stores.open_store(drop.location(""), Path()) as drop, pytest.raises(ConfigError, match="AccessDenied"):
        drop.clear("work")


@on("sftp")
def test_sftp_trusts_only_a_known_host_key(drop, tmp_path):
    drop.put("a.csv", ONE)
    keys, known = Path(drop.server.connection["key_file"]).parent, tmp_path / "known_hosts"
    host = f"[127.0.0.1]:{stores.FileAddress.of(drop.location('')).port}"
    known.write_text("")
    with pytest.raises(ConfigError, match="not known") as caught:
        drop.read("a.csv", host_key=None, known_hosts=str(known))
    assert drop.server.connection["host_key"] in str(caught.value)
    known.write_text(f"{host} {(keys / 'host.pub').read_text()}")
    assert drop.read("a.csv", host_key=None, known_hosts=str(known)) == ROWS[:2]
    known.write_text(f"{host} {(keys / 'client.pub').read_text()}")
    for settings in ({"host_key": None, "known_hosts": str(known)}, {"host_key": "SHA256:" + "A" * 43}):
        with pytest.raises(ConfigError, match="not the one on record"):
            drop.read("a.csv", **settings)


@on("ftps")
def test_ftps_checks_the_certificate_and_the_password(drop):
    with pytest.raises(ConfigError, match="certificate is not trusted"):
        drop.read("a.csv", ca_file=None)
    with pytest.raises(ConfigError, match="refused the user or password"):
        drop.read("a.csv", password="wrong")


@on("s3")
def test_s3_looks_nowhere_for_keys_that_it_was_not_given(drop, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(ConfigError, match="needs the connection's access_key"):
        drop.read("a.csv", access_key=None, secret_key=None)
    with pytest.raises(InputError, match="NoSuchBucket"):
        open_location(Location(path="s3://absent/*.csv", connection=drop.server.connection), Path())


@pytest.mark.parametrize("listening", [False, True])
@pytest.mark.parametrize("scheme", ["sftp", "ftp", "http", "s3"])
def test_a_server_that_is_down_or_silent_is_a_passing_fault(scheme, listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        server, connection = f"127.0.0.1:{port.getsockname()[1]}", {"timeout_seconds": 0.2}
        connection |= {"password": "x"} if "ftp" in scheme else {"retries": 0}
        if scheme == "s3":
            server, connection = (
                "b",
                connection | {"endpoint": f"http://{server}", "access_key": "a", "secret_key": "b"},
            )
        with pytest.raises(PassingError):
            open_location(Location(path=f"{scheme}://{server}/a.csv", connection=connection), Path())


@on("ftp", "s3")
def test_another_host_is_not_read_in_clear_unless_that_is_allowed(drop, monkeypatch):
    drop.put("a.csv", b"id,name\n1,Ann\n")
    monkeypatch.setattr("mdm.connectors.tls.is_this_machine", lambda _: False)
    with pytest.raises(ConfigError, match="unencrypted: true"):
        drop.read("a.csv")
    assert drop.read("a.csv", unencrypted=True) == [("1", "Ann")]
