import json

from tests.outside import eventually
from tests.stack import scan


def test_the_newest_records_are_the_end_of_the_whole_trail(new_clinic):
    clinic = new_clinic()
    job_id = clinic.client.wait(clinic.client.submit(scan("Invoice 7")).job_id).job_id
    for _ in range(300):
        clinic.client.text(job_id)

    def read(**query):
        *lines, end = clinic.http.get("/v1/audit", params=query).text.splitlines()
        assert end == '"end"'
        return list(map(json.loads, lines))

    eventually(lambda: len(read(action="downloaded")) == 300 and read(action="deleted"))
    *whole, _head = read()

    assert read(newest=3) == whole[-3:]
    assert read(newest=1000) == whole
    assert read(newest=2, action="accepted") == [
        one for one in whole if one["action"] == "accepted"
    ]
