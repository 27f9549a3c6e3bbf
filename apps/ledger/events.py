from apps.core.models import Topic
from apps.core.publishing import Event

Committed = Event("ledger.committed.v1", "ledger", None, "Entries were appended to a chain, and its head was signed.")
Failed = Event(
    "ledger.failed.v1", "ledger", Topic.ALERTS, "A chain's head did not bear our signature, or the key is missing."
)
KeyRotated = Event("ledger.key.rotated.v1", "ledger", Topic.AUDIT, "The ledger has a new signing key.")
EvidenceIssued = Event("ledger.evidence.issued.v1", "ledger", Topic.AUDIT, "An evidence file was signed.")
