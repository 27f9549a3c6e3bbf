from django.core.exceptions import ValidationError
from django.utils.translation import gettext

LARGEST = 1e100  # far above any reading, and low enough that no sum of them overflows


def finite(number: float) -> None:
    if not abs(number) <= LARGEST:
        raise ValidationError(gettext("This must be a finite number."))
