from exports import export_table

from mdm.pipelines.rule_changes.planning import make_plan


def test_a_sync_names_only_the_suspects_that_it_touched_and_a_plan_names_them_all(site):
    row = site.lab.plain[0]
    for number in range(40):
        site.lab.add(f"COPY{number}", like=row)
    site.lab.save()
    notes, euid = site.sync().notes, site.index.record("person", "lab", row[0]).euid
    assert "1 entity looks wrong" in notes[-2]
    assert notes[-1].startswith(f"  {euid}: far larger than the rest")
    assert export_table(site.hub, "suspects")["euid"][0] == euid

    site.lab.add("ONE MORE", like=site.lab.plain[1])
    site.lab.save()
    assert euid not in "".join(site.sync().notes)
    assert make_plan(site.hub, retrain=True).entity_types["person"].check.named[0][0] == euid
