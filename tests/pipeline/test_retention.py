from tests.outside import eventually
from tests.pipeline.batching import pdf_text, record
from tests.stack import scan


def deletions(clinic, job):
    records = (one for one in clinic.client.audit() if one.get("job_id") == job.job_id)
    return [one["reason"] for one in records if one["action"] == "deleted"]


def test_retention_deletes_all_that_no_hold_keeps(stack, new_clinic):
    clinic, for_ever = new_clinic(), new_clinic()
    kept = for_ever.archive(record())
    held, free = clinic.archive(record()), clinic.archive(record())
    assert stack.run("hold", "place", clinic.name, "--job", held.job_id).returncode == 0

    stack.ask("merchant", "set", clinic.name, "--retention", "1s")
    eventually(lambda: "everything" in deletions(clinic, free))

    assert (clinic.client.status(free.job_id).state, clinic.stored(free)) == ("expired", [])
    assert clinic.get(free, "report").status_code == 410
    assert clinic.get(held, "report").is_success
    assert {"merchant": clinic.name, "job_id": held.job_id, "held": True} in stack.ask(
        "hold", "list"
    )
    assert stack.run("hold", "lift", clinic.name).returncode == 1

    assert stack.run("hold", "lift", clinic.name, "--job", held.job_id).returncode == 0
    eventually(lambda: not clinic.stored(held))
    assert for_ever.get(kept, "report").is_success


def test_minutes_are_refused_as_a_retention_since_months_may_be_meant(stack):
    result = stack.run("merchant", "set", "demo", "--retention", "6m")

    assert (result.returncode, "30d" in result.stderr) == (2, True)


def test_delete_source_leaves_the_archive_alone_unless_a_hold_stands(stack, new_clinic):
    clinic = new_clinic("--delete-source")

    for data in (record(note="Please see"), scan("Please see")):
        job = clinic.archive(data, metadata={"ward": "3"})

        assert eventually(lambda job=job: deletions(clinic, job)) == ["source"]
        assert clinic.stored(job) == ["e1-ended", "key", "r1-e1"]
        assert "Please see" in pdf_text(clinic.get(job, "report").content)
        assert {clinic.get(job, one).status_code for one in ("source", "text", "metadata")} == {410}

    assert stack.run("hold", "place", clinic.name).returncode == 0
    held = clinic.archive(data := record())
    assert eventually(lambda: deletions(clinic, held)) == ["temporary"]
    assert clinic.get(held, "source").content == data
