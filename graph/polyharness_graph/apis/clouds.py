"""Subscriptions to SNS and SQS that are made outside the code: in Terraform, CloudFormation, SAM and Serverless."""

import re
from collections.abc import Iterator, Sequence

from polyharness_graph.apis.findings import Mention
from polyharness_graph.apis.settings import Setting
from polyharness_graph.formats.text import Lines

_RESOURCE = re.compile(
    r'(?ms)^resource\s+"(aws_sns_topic|aws_sqs_queue|aws_sns_topic_subscription)"\s+"([\w-]+)"(.*?)^\}'
)
_EVENT = re.compile(r"(?i)(?:^|\.)events\.[^.]+\.(?:(?:sqs|sns)(?:\.arn|\.topicname)?|properties\.(?:queue|topic))$")


def read_terraform(text: str) -> Iterator[Mention]:
    resources = list(_RESOURCE.finditer(text))
    names = {f"{one[1]}.{one[2]}": _attribute(one[3], "name") for one in resources}
    for one in (one for one in resources if one[1].endswith("subscription")):
        ends = (_attribute(one[3], key) for key in ("topic_arn", "endpoint"))
        topic, queue = (names.get(end.removesuffix(".arn"), end if end.startswith("arn:") else "") for end in ends)
        yield Mention("binds", "queue", "", Lines(text).at(one.start()), topic, value=queue)


def read_events(settings: Sequence[Setting]) -> Iterator[Mention]:
    """A function's triggers. A queue of the same file goes by the name that it is given there."""
    names = {
        one.path[-3]: one.template for one in settings if one.path[-1] in ("QueueName", "TopicName") and one.path[2:]
    }
    by_key = {one.key: names.get(one.text.removesuffix(".Arn"), one.template) for one in settings}
    for one in settings:
        if _EVENT.search(one.key):
            yield Mention("calls", "queue", by_key[one.key], one.line)
        elif one.text == "AWS::SNS::Subscription":
            topic, queue = (by_key.get(f"{one.key[:-4]}Properties.{key}", "") for key in ("TopicArn", "Endpoint"))
            yield Mention("binds", "queue", "", one.line, topic, value=queue)


def _attribute(body: str, name: str) -> str:
    found = re.search(rf'(?m)^\s*{name}\s*=\s*"?([^\s"]+)', body)
    return re.sub(r"\$\{[^}]*\}", "{}", found[1]) if found else ""
