"""One hub whose sources are on every kind of server, from `mdm init` through a load to a sync."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from source_servers import Server

from mdm.admin.init.new_hub import init_hub
from mdm.api import MasterIndex, NotFoundError
from mdm.connectors.s3 import s3_client
from mdm.model.locations import Location
from mdm.pipelines.intake.discovery import SourceOptions

HEADER = "id,first_name,last_name,dob,ssn,city\n"
ANN = "1,Annabel,Quigley,1961-03-14,212-34-5671,{}\n"
BOB = "2,William,Smith,1984-11-02,431-87-1902,Tulsa\n"
CHO = "3,Chloe,Brien,1999-07-23,563-21-8834,Salem\n"


@pytest.fixture
def http_server(tmp_path):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            super().do_GET() if self.headers["Authorization"] == "Bearer hush" else self.send_error(401)

        def log_message(self, *_):
            pass

    (folder := tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield Server(f"http://127.0.0.1:{server.server_port}", {"token": "hush"}, folder)
        server.shutdown()


def publish(server, name, text):
    if server.folder:
        (server.folder / name).write_text(text)
    else:
        with s3_client(Location(path=server.url, connection=server.connection), Path()) as client:
            client.put_object(Bucket=server.url[5:], Key=name, Body=text.encode())


def test_a_load_and_a_sync_read_every_kind_of_server(request, tmp_path, mdm, prefect_env, editing):
    servers = {kind: request.getfixturevalue(f"{kind}_server") for kind in ("sftp", "ftp", "ftps", "s3", "http")}
    for kind, server in servers.items():
        publish(server, f"{kind}.csv", HEADER + ANN.format("Dayton") + BOB)
        connection = {name: str(value) for name, value in server.connection.items()}
        init_hub(tmp_path / kind, [f"{server.url}/{kind}.csv"], source_options=SourceOptions({}, connection))
    hub = tmp_path / "sftp"
    with editing(hub) as config:
        for kind in servers:
            settings = yaml.safe_load((tmp_path / kind / "mdm.yaml").read_text())
            config["systems"] |= settings["systems"]
            config["sources"][kind] = settings["sources"][kind] | {"sync": {"mode": "snapshot", "max_deletes": 1}}
        del config["entity_types"]["person"]["cleansing"]  # Great Expectations takes seconds to import.
    (hub / ".env").write_text("".join([file.read_text() for file in tmp_path.glob("*/.env")]))
    mdm("load", hub=hub, env=prefect_env)

    with MasterIndex(hub) as master:
        people = master["person"]
        ann = people.record("s3", "1").euid
        assert {record.system: record.values["city"] for record in people.entity(ann).records} == dict.fromkeys(
            servers, "Dayton"
        )
        assert (master.status()["person"].records, master.status()["person"].entities) == (10, 2)
        for kind, server in servers.items():
            publish(server, f"{kind}.csv", HEADER + ANN.format("Xenia") + CHO)
        mdm("sync", hub=hub, env=prefect_env)
        assert {record.system: record.values["city"] for record in people.entity(ann).records} == dict.fromkeys(
            servers, "Xenia"
        )
        assert len({people.record(kind, "3").euid for kind in servers}) == 1
        for kind in servers:
            with pytest.raises(NotFoundError):
                people.record(kind, "2")
