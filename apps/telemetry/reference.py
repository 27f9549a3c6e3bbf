from apps.telemetry import catalogue
from apps.telemetry.models import MessageType, RegisterBit, Variable


def add() -> None:
    variables = []
    for name, entry in catalogue.ALL.items():
        aliases = catalogue.ALIASES.get(name, [])
        variables.append(
            Variable(name=name, segment=entry.segment, unit=entry.unit, meaning=entry.meaning, aliases=aliases)
        )
    Variable.objects.bulk_create(variables, ignore_conflicts=True)
    MessageType.objects.bulk_create([MessageType(name=name) for name in catalogue.MESSAGE_TYPES], ignore_conflicts=True)
    bits = [RegisterBit(bit=bit, name=name) for bit, name in catalogue.REGISTER_BITS.items()]
    RegisterBit.objects.bulk_create(bits, ignore_conflicts=True)
