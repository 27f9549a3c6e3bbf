from django.core.exceptions import ValidationError

LARGEST = 1e100  # far above any reading, and low enough that no sum of them overflows


def finite(number: float) -> None:
    if not abs(number) <= LARGEST:
        raise ValidationError("This must be a finite number.")
