"""Routes with two names: a document has the whole path, and the code is mounted under a prefix that was not seen."""

from collections.abc import Sequence

from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.offers import Offer
from polyharness_graph.apis.paths import Routes, distinctive
from polyharness_graph.apis.urls import split_endpoint


def code_behind(apis: Sequence[Api]) -> dict[str, str]:
    """For each such route of one repo, from its name in the document to its name in the code."""
    declared = [api for api in apis if api[:2] == ("declares", "http")]
    served = Routes(Offer("", api) for api in apis if declared and api[:2] == ("serves", "http"))
    found = {}
    for api in declared:
        path = split_endpoint(api.name)[1]
        same = [
            (len(fit.gateway), offer.api.name)
            for fit, offer in served.reached_by(api.name)
            if offer.api.project == api.project and fit.gateway + fit.ending == path and not fit.base
            if not distinctive(fit.gateway)
        ]
        if same and min(same)[0]:
            found[api.name] = min(same)[1]
    return found
