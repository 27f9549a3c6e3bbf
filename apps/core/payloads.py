"""Typed data that travels in an envelope: the base of every event, and of what a job in the outbox is given."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import ClassVar, Self, dataclass_transform, get_type_hints

import msgspec
from django.utils import timezone

from apps.core.envelope import Cause, Envelope, Error, Meta


@dataclass_transform(kw_only_default=True)
class _DataclassBase:
    """Makes each subclass a dataclass whose own fields are keyword-only, and tells mypy so."""

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        dataclass(cls, kw_only=kw_only, eq=False)


class Payload(_DataclassBase, kw_only=False):
    """The fields that a subclass declares are the envelope's `data`.

    A field that is added later needs a default, because the outbox may hold envelopes from before the upgrade.
    """

    name: ClassVar[str]
    service: ClassVar[str]
    data_fields: ClassVar[list[str]] = []

    cause: Cause
    error: Error | None = None
    process_ms: int | None = field(default=None, kw_only=True)
    produced_at: datetime = field(default_factory=timezone.now, kw_only=True)

    def __init_subclass__(cls, name: str = "", service: str = "") -> None:
        super().__init_subclass__()
        cls.name, cls.service = name, service
        cls.data_fields = [each.name for each in fields(cls) if each.name not in Payload.__dataclass_fields__]

    @property
    def device_id(self) -> str:
        """For a payload that is always about a device."""
        assert self.cause.context.device_id
        return self.cause.context.device_id

    @property
    def envelope(self) -> Envelope:
        meta = Meta(self.cause.trace_id, self.service, self.produced_at, self.process_ms)
        data = {name: getattr(self, name) for name in self.data_fields}
        return Envelope(self.name, meta, self.cause.context, data, self.error)

    @classmethod
    def from_envelope(cls, envelope: Envelope) -> Self:
        meta, types = envelope.meta, get_type_hints(cls)
        present = envelope.data.keys() & cls.data_fields
        data = {name: msgspec.convert(envelope.data[name], types[name]) for name in present}
        cause = Cause(envelope.context, meta.trace_id)
        return cls(cause, envelope.error, process_ms=meta.process_ms, produced_at=meta.produced_at, **data)
