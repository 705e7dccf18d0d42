"""What an erasure and a restore do to views, their files and cached results."""

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.interfaces.views.exporting import export_view
from mdm.services.views.publishing import publish_views


def test_an_erased_person_is_in_no_view_export_or_cache_even_after_a_restore(world, tmp_path):
    partner, steward, folder = world.token("view:ohio"), world.token("steward"), world.hub.folder

    def seen():
        with world.master.live.database.reading() as connection:
            published = connection.exec_driver_sql("SELECT family FROM view_ohio ORDER BY euid").scalars().all()
        return (
            published,
            world.client.get("/views/ohio/search?q=quigley", headers=partner).json()["total"],
            world.client.get(f"/views/ohio/entities/{world.ann}", headers=partner).status_code,
            len(world.client.get("/queries/numbers", headers=steward).json()),
        )

    publish_views(world.hub)
    export_view(world.hub, "ohio")
    back_up(world.hub, tmp_path / "backup")
    assert seen() == (["Quigley", "Smith"], 1, 200, 1)
    files = [*(folder / "view-exports").iterdir(), *(folder / "work" / "queries").iterdir()]
    assert len(files) == 3

    world.people.erase(world.ann)
    assert not [file for file in files if file.exists()]
    assert seen() == (["Smith"], 0, 404, 0)

    world.people.delete("lab", "L2")
    restore(tmp_path / "backup", folder, overwrite=True)
    assert seen() == (["Smith"], 0, 404, 0)
    assert world.client.get("/views/ohio/search?q=smith", headers=partner).json()["total"] == 1
