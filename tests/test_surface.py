from tests.surface import offered, released


def test_nothing_that_was_released_is_gone():
    assert sorted(released() - offered()) == [], "programs and stored files rely on these: keep them working"


def test_everything_on_offer_is_listed_as_released():
    assert sorted(offered() - released()) == [], "run `make docs`"
