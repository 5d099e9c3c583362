import pytest

from tests.json_documents import DOCUMENTS, check_document
from tests.surface import offered, released


def test_nothing_that_was_released_is_gone():
    assert sorted(released() - offered()) == [], "programs and stored files rely on these: keep them working"


def test_everything_on_offer_is_listed_as_released():
    assert sorted(offered() - released()) == [], "run `make docs`"


def test_every_command_with_json_has_its_fields_listed():
    commands = {name[len("poly ") : -len(" --json")] for name in offered() if name.endswith(" --json")}
    assert sorted(commands - DOCUMENTS.keys()) == [], "add them to tests/json_documents.py"


def test_an_answer_that_lacks_a_listed_field_is_noticed():
    row = {"repo": "ui", "state": "moved", "old_base_sha": "a", "sha": "b", "error": {"message": "No."}}
    with pytest.raises(AssertionError, match=r"\.repos\[\]\.base_sha', .*'\.repos\[\]\.error\.hint"):
        check_document(["update"], {"repos": [row]})
