def test_init_profile_and_cleanse_as_a_user_runs_them(mdm, tmp_path):
    (tmp_path / "crm.csv").write_text(
        "Prénom;Nom;Téléphone\nZoé;Roux;06 12 34 56 78\nLuc;Blanc\nÉva;Petit;0000000000\n"
    )
    hub = tmp_path / "hub"
    told = mdm("init", "hub", "crm.csv", "--locale", "fr", cwd=tmp_path).stdout
    assert "Nom        family_name" in told
    assert "an edited row will be a new record" in told
    assert "crm: 2 rows" in mdm("profile", env={"MDM_HUB": str(hub)}).stdout
    cleansed = mdm("cleanse", cwd=hub)
    assert "crm: 3 read = 2 good + 1 rejected + 0 collapsed" in cleansed.stdout
    assert "mdm resubmit" in cleansed.stderr
    assert {path.name for path in (hub / "reports").iterdir()} == {"profile.html", "cleanse.html", "data-docs.html"}
    (tmp_path / "crm.csv").unlink()
    assert "crm.csv: no such file" in mdm("cleanse", hub=hub, ok=False).stderr


def test_a_folder_that_is_no_hub_says_how_to_make_one(mdm, tmp_path):
    assert "mdm init" in mdm("profile", hub=tmp_path, ok=False).stderr
