from apps.telemetry import catalogue
from apps.telemetry.models import MessageType, RegisterBit, Variable


def add() -> None:
    variables = [
        Variable(name=name, segment=e.segment, unit=e.unit, meaning=e.meaning, aliases=catalogue.ALIASES.get(name, []))
        for name, e in catalogue.ALL.items()
    ]
    Variable.objects.bulk_create(variables, ignore_conflicts=True)
    MessageType.objects.bulk_create([MessageType(name=name) for name in catalogue.MESSAGE_TYPES], ignore_conflicts=True)
    bits = [RegisterBit(bit=bit, name=name) for bit, name in catalogue.REGISTER_BITS.items()]
    RegisterBit.objects.bulk_create(bits, ignore_conflicts=True)
