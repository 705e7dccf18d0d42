def test_a_record_is_standardized_and_judged_but_not_stored(client, index, people):
    answer = client.post("/standardize", json=people["bob"] | {"family": None}).json()
    assert answer["standard"]["address"][0].items() >= {"street_name": "smith", "street_type": "st"}.items()
    assert answer["standard"]["phone"][0]["number"] == "9187443051"
    assert len(answer["rejected"]) == 1
    assert "family" in answer["rejected"][0]
    answer = client.post("/standardize?system=lab", json={"First": "Liz", "Last": "Müller", "DOB": "3/14/1961"}).json()
    assert (answer["values"]["family"], answer["rejected"]) == ("Müller", [])
    assert answer["standard"]["born"][0]["value"] == "19610314"
    assert client.post("/standardize", json={"surname": "Smith"}).status_code == 422
    assert index.status()["person"].records == 0


def test_two_records_score_as_a_match_against_one_of_them_does(client, people):
    in_the_lab = {"First": "Bill", "Last": "Smith", "DOB": "11/2/1984", "SSN": "431871902"}
    pair = {"a": in_the_lab, "system_a": "lab", "b": people["bob"]}
    score = client.post("/score", json=pair).json()
    assert score["probability"] > 0.99
    assert client.post("/score", json=pair | {"b": people["ann"]}).json()["probability"] < 0.01
    assert client.post("/score", json=pair | {"system_b": "absent"}).status_code == 404
    client.put("/records/clinic/1", json=people["bob"])
    assert client.post("/match?system=lab", json=in_the_lab).json()["candidates"][0]["explanation"] == score
