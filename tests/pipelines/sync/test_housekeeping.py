"""Housekeeping, and the commands as an operator runs them."""

import json
import os
import time

from mdm.admin.housekeeping import tidy
from mdm.services.hub import Hub


def age(folder, days):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_old_working_files_go_and_sync_does_not_miss_them(site):
    work = site.hub.work
    age(work, 6)
    assert tidy(site.hub).files == 0
    age(work, 8)
    assert tidy(site.hub).files > 0
    assert not list(work.rglob("*.parquet"))
    site.lab.set(site.lab.plain[0], phone_number="212 555 0101")
    site.lab.save()
    assert site.changed() == {"updated": 1}


def test_an_image_that_awaits_sign_off_is_kept(hub_folder):
    age(hub_folder / "work", 30)
    done = tidy(Hub.open(hub_folder))
    assert (done.files, len(done.notes)) == (0, 1)


def test_the_commands_stop_approve_list_and_purge(site, mdm, prefect_env):
    site.configure(sync="snapshot")
    site.lab.drop(site.lab.plain[:90])
    site.lab.save()
    site.clinic.add("C-new", last_name="Quillfeather")
    site.clinic.save()
    stopped = mdm("sync", hub=site.folder, env=prefect_env, ok=False)
    assert "C-new" in site.xref()
    assert "Quillfeather" not in stopped.stdout + stopped.stderr
    run = next(run for run in json.loads(mdm("runs", "list", "--json", hub=site.folder).stdout) if run["problem"])
    assert f"mdm sync --approve {run['run_id']}" in stopped.stderr
    assert "90 deleted" in mdm("sync", "--approve", run["run_id"], hub=site.folder, env=prefect_env).stderr
    assert "superseded" in mdm("runs", "list", "--source", "lab", hub=site.folder).stdout
    assert "purged: 4" in mdm("runs", "purge", "--older-than", "0d", hub=site.folder).stderr
    age(site.hub.work, 8)
    mdm("housekeeping", hub=site.folder)
    assert not list(site.hub.work.rglob("*.parquet"))
