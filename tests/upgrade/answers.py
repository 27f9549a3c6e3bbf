"""Compares what the API answers today with what a release answered."""

from datetime import datetime

# These must still be there, but their values move with the clock, or with the work that Qapu takes up when it starts.
MOVING_FIELDS = {"pump_running", "next_runs", "next_time", "connectivity", "finalized", "stop_time", "stop_command"}
UNFINISHED_STATUSES = ("queued", "superseded")
DELIVERY_FIELDS = {"status", "reason", "followed", "sends", "sent_time"}
GROWING_LISTS = ("/commands", "/runs", "/inbox", "/audit")


def differences(path, old, new):
    """One line for each thing that is lost or changed. A new field is no difference."""
    if "/costs?" in path and "bands" in old:  # energy is now shared by time among the bands, but none is lost
        old = {name: old[name] for name in ("kwh", "unpriced_kwh")}
    if "/season?" in path and "energy" in old:  # and some of it moves to before the season
        books = [{name: book[name] for name in ("currency", "income", "expense")} for book in old["balances"]]
        books = [{name: "0.00" if value == "0" else value for name, value in book.items()} for book in books]
        old = {"categories": old["categories"], "balances": books}
    if path.endswith(GROWING_LISTS) and "results" in new:
        old_ids = {row["id"] for row in old["results"]}
        new = new | {"results": [row for row in new["results"] if row["id"] in old_ids]}
    if path.endswith("/ledger/verify") and "entries" in new:  # each day that Qapu now closes adds an entry
        new = new | {"entries": min(old["entries"], new["entries"])}
    if "/windows?" in path and "results" in new:  # amounts are now shared by time; `test_recut.py` checks the sums
        old = old | {"results": [_without(row, "sum", "revision") for row in old["results"]]}
        new = new | {"results": [row for row in new["results"] if row["count"]]}
    if "/reactive?" in path and "kwh" in old:
        old = _without(old, "kwh") | {side: _without(old[side], "kvarh", "percent") for side in ("lagging", "leading")}
    return list(_compare(path, old, new))


def _without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def _compare(where, old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        moving = MOVING_FIELDS | DELIVERY_FIELDS if old.get("status") in UNFINISHED_STATUSES else MOVING_FIELDS
        for name in old:
            if name not in new:
                yield f"{where}.{name} is gone"
            elif name not in moving:
                yield from _compare(f"{where}.{name}", old[name], new[name])
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{where} had {len(old)} rows, and has {len(new)}"
        else:
            for index, rows in enumerate(zip(old, new, strict=True)):
                yield from _compare(f"{where}[{index}]", *rows)
    elif ".open_alarms[" in where and where.endswith("time") and old and new:  # these were in UTC, and are now local
        yield from _compare(f"{where} as a moment", datetime.fromisoformat(old), datetime.fromisoformat(new))
    elif old != new:
        yield f"{where} was {old!r}, and is {new!r}"
