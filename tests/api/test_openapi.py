import os
import re
import subprocess
import sys
from pathlib import Path

from mdm.services import queue
from mdm.services.hub import Hub

MANUAL = (Path(__file__).parents[2] / "docs/how-to/api.md").read_text()


def test_the_document_describes_every_route(client):
    document = client.get("http://testserver/openapi.json").json()
    described = set()
    for path, methods in document["paths"].items():
        for operation in methods.values():
            described.add(operation["operationId"])
            assert operation["description"]
            assert ("security" in operation) == (path not in ("/healthz", "/readyz"))
    assert described == {route.name for route in client.app.routes if not route.name.startswith("fhir_")}


def test_schemathesis_finds_no_server_error(make_hub, postgres_url, serve, people, tmp_path):
    """Half of the generated requests name real records and entities, so that they get past the look-up."""
    server = serve(make_hub(postgres_url))
    euids = [
        server.client.put(f"/records/clinic/{name}", json=person).json()["euid"] for name, person in people.items()
    ]
    known = {"euid": euids, "other": euids, "local_id": list(people), "group": ["phone", "family"]}
    known |= {name: [1, 2, 3] for name in ("transaction_id", "match_id", "ticket")}
    settings = [f"[dictionaries.{name}]\nvalues = {values!r}" for name, values in known.items()] + ["[parameters]"]
    settings += [f'"path.{name}" = {{dictionary = "{name}", probability = 0.5}}' for name in known]
    settings += ['"path.entity_type" = "person"']
    (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--phases", "fuzzing", "--seed", "1", "--generation-database", "none"]
    options += ["--max-examples", os.environ.get("MDM_TEST_EXAMPLES", "8"), "--suppress-health-check", "all"]
    options += ["--exclude-operation-id", "hold_queue", "--request-timeout", "120"]
    options += ["-H", f"Authorization: {server.client.headers['Authorization']}"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *options]
    env = os.environ | {"no_proxy": "127.0.0.1"}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert '"level": "error"' not in server.log.read_text()


def test_the_python_example_of_the_manual_runs(hub_folder, capsys):
    queue.replay(Hub.open(hub_folder), without_load=True)
    example = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    exec(example.replace("path/to/hub", str(hub_folder)), {})
    outcome, golden = capsys.readouterr().out.splitlines()
    assert outcome.startswith("created ")
    assert "Okafor" in golden
