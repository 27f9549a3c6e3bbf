"""Wrong codes of every kind count against the address that they came from."""

from django.core.exceptions import ValidationError

from apps.codes.limits import HOUR, Limit

# A mobile carrier puts many customers behind one address, so this leaves room for their typing errors.
BY_ADDRESS = Limit("wrong codes by address", 30, HOUR)


class WrongGuess(ValidationError):
    """A wrong code has been counted. The transaction must commit, so check a code before changing anything else."""


def wrong(address: str, field: str, message: str, code: str) -> WrongGuess:
    """Count a wrong guess, after `BY_ADDRESS.check`, and return the error to raise."""
    BY_ADDRESS.add(address)
    return WrongGuess({field: ValidationError(message, code=code)})
