"""Turns the files of a campaign's folder of format 1, as plain JSON values, into those of today."""

from typing import Any


def finding(details: Any) -> None:
    details["verdict"] = _verdict(details["verdict"])


def record(run: Any) -> None:
    for target in run["targets"]:
        target["did_not_recur"] = target.pop("hiccups")
        for group in target["groups"]:
            for failure in group["waiting"]:
                failure["verdict"], failure["features"] = _verdict(failure["verdict"]), failure["drawn"]["signature"]
        for known in target["known"]:
            known["count"] = sum(_take_counts(group, known["entry"]["file"]["bug"]) for group in target["groups"])


def _verdict(verdict: Any) -> Any:
    """All the symptoms of a case were one bug."""
    return {"bugs": [verdict]}


def _take_counts(group: Any, bug: Any) -> int:
    """The failures of a known bug lay among the others, by its key and signature."""
    signature = set(bug.get("signature", ()))
    marks = [signature] * (group["key"] == bug["key"])
    marks += [set(mark) for mark, key, other in group["repeats"] if key == bug["key"] and signature <= set(other)]
    taken = [pair for pair in group["counts"] if any(mark <= set(pair[0]) for mark in marks)]
    group["counts"] = [pair for pair in group["counts"] if pair not in taken]
    return sum(failures for _, failures in taken)
