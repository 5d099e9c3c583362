from polyharness.base.line_cache import Line, LineCache


def test_ranked_lines_come_in_order_across_pages_and_ties(tmp_path):
    cache = LineCache(tmp_path / "lines.sqlite")
    cache.replace({f"{number:03}": Line("", b"%03d" % number, number // 7) for number in range(450)})
    assert list(cache.ranked()) == [b"%03d" % number for number in reversed(range(450))]
    assert list(cache.ranked(b"00")) == [line for line in cache.ranked() if b"00" in line]


def test_a_line_that_has_changed_on_disk_is_dropped(tmp_path):
    cache = LineCache(tmp_path / "lines.sqlite")
    cache.replace({"a": Line("1", b"cloves"), "b": Line("2", b"nutmeg")})
    cache.path.write_bytes(cache.path.read_bytes().replace(b"cloves", b"gloves"))
    assert list(cache.lines(["a", "b", "c"])) == [("b", Line("2", b"nutmeg"))]
    assert cache.revisions() == {"b": "2"}


def test_it_says_what_changed_since_a_stamp_or_that_it_cannot(tmp_path):
    cache = LineCache(tmp_path / "lines.sqlite")
    cache.replace({"a": Line("1", b""), "b": Line("1", b"")})
    first = cache.stamp()
    assert (cache.changed_since(first), cache.changed_since(""), cache.changed_since("other")) == (set(), None, None)
    cache.replace({"a": None})
    cache.replace({"c": Line("1", b"")})
    assert cache.changed_since(first) == {"a", "c"}
    cache.set_note("stamp", "of a release that kept no list of changes")
    assert cache.changed_since(first) is None
    cache.replace({"d": Line("1", b"")})
    assert cache.changed_since(first) is None


def test_a_damaged_file_starts_again(tmp_path):
    cache = LineCache(tmp_path / "lines.sqlite")
    cache.path.write_text("garbage")
    assert cache.revisions() == {}
    cache.path.write_text("garbage")
    cache.replace({"a": Line("1", b"cloves")})
    assert cache.revisions() == {"a": "1"}
