from django.core.exceptions import ValidationError
from django.utils.functional import Promise


def field_error(field: str, message: str | Promise, *, code: str) -> ValidationError:
    """Django ignores `code=` beside a dict of fields, so the code has to go on an inner error."""
    return ValidationError({field: ValidationError(str(message), code=code)})
