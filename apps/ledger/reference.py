from apps.ledger import heads
from apps.ledger.models import Head


def add() -> None:
    """The first key. A second machine, or a database restored without its keys, must not make one of its own."""
    if not heads.keyring().signer and not Head.objects.exists():
        heads.keyring().add()
