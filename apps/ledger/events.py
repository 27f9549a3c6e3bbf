from apps.core.models import Topic
from apps.core.publishing import Event

COMMITTED = Event("ledger.committed.v1", "ledger", None, "Entries were appended to a chain, and its head was signed.")
FAILED = Event(
    "ledger.failed.v1", "ledger", Topic.ALERTS, "A chain's head did not bear our signature, or the key is missing."
)
KEY_ROTATED = Event("ledger.key.rotated.v1", "ledger", Topic.AUDIT, "The ledger has a new signing key.")
EVIDENCE_ISSUED = Event("ledger.evidence.issued.v1", "ledger", Topic.AUDIT, "An evidence file was signed.")
