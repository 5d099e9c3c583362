"""A result as JUnit XML, with a test case for each consumer. Only one whose tests passed is a passing case."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from polyharness.base.text import printable
from polyharness.delivery.downstream import wording
from polyharness.delivery.downstream.result import UNANSWERED, Consumer, Downstream, may_be_excused


def as_junit(result: Downstream, *, allow_untested: bool = False) -> str:
    name = _legal(f"consumers of {result.tested.upstream}" if result.tested else "consumers")
    suite, unnamed = Element("testsuite", name=name), 0
    shard = f" of shard {result.shard.index}" if result.shard else ""
    is_excused = allow_untested and may_be_excused(result)
    for one in result.consumers:
        unnamed += one.repo is None
        case = SubElement(suite, "testcase", classname=name, name=_legal(one.repo or f"private repo {unnamed}{shard}"))
        if tag := _tag(one, is_excused):
            message = _legal(one.reason or wording.LABELS[one.verdict])
            SubElement(case, tag, type=one.verdict, message=message).text = _legal(_details(one))
        if one.log:
            # Jenkins and GitLab attach the file that such a mark names.
            SubElement(case, "system-out").text = _legal(one.log).replace("[[ATTACHMENT", "[ [ATTACHMENT")
    if result.gaps or not result.consumers:  # Some readers take a file with no case for an error.
        case = SubElement(suite, "testcase", classname=name, name=f"the list of consumers{shard}")
        message = _legal(" ".join(result.gaps) or wording.headline(result))
        SubElement(case, "error" if result.gaps else "skipped", message=message)
    tags = Counter(child.tag for case in suite for child in case)
    counts = {"tests": len(suite), "failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    root = Element("testsuites", name="poly ci downstream")
    root.append(suite)
    for element in (root, suite):
        element.attrib.update({key: str(count) for key, count in counts.items()})
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _tag(one: Consumer, is_excused: bool) -> str | None:
    if one.verdict in UNANSWERED and not is_excused:
        return "error"
    return {"upstream_break": "failure", "pass": None}.get(one.verdict, "skipped")


def _details(one: Consumer) -> str:
    tests = (f"Newly failing: {name}" for name in one.new_failures)
    return "\n".join(filter(None, [*map(wording.spelled, one.lines), *tests, one.error, *one.notes, one.hint]))


def _legal(text: str) -> str:
    """XML has no way to write most control characters, or these two."""
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
