from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, summaries
from apps.api.lookups import find_device
from apps.api.views.commands import CommandSerializer
from apps.api.views.devices import PumpSerializer
from apps.commands import overview, queueing
from apps.commands.models import LONGEST_RUN, STOP, CommandType, Source
from apps.devices import access


class EndSerializer(serializers.Serializer):
    stops_at = serializers.DateTimeField(required=False, help_text="Without an offset it is the device's local time.")
    duration_sec = serializers.IntegerField(
        required=False, min_value=1, max_value=LONGEST_RUN // timedelta(seconds=1), help_text="From now."
    )

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        if len(attrs) != 1:
            raise serializers.ValidationError(_("Give either stops_at or duration_sec."))
        return attrs


class RunView(base.View):
    staff_permissions = {"patch": [access.SEND_COMMANDS], "delete": [access.SEND_COMMANDS]}
    sends_commands = True

    @extend_schema(summary="Change when the pump's run ends", request=EndSerializer, responses=PumpSerializer)
    def patch(self, request: Request, device_id: str) -> Response:
        """The new end may be earlier or later than the present one. If no run is under way, the answer is a 409."""
        device = find_device(request, device_id, access.COMMANDERS)
        with timezone.override(device.zone):
            body = self.read_body(EndSerializer)
        end = body.get("stops_at") or timezone.now() + timedelta(seconds=body["duration_sec"])
        queueing.change_end(device, end, self.user, Source.API)
        return Response(summaries.of_pump(overview.of([device.pk], timezone.now())[device.pk]))

    @extend_schema(summary="End the pump's run now, as a stop does", responses={202: CommandSerializer})
    def delete(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id, access.COMMANDERS)
        stop = queueing.request(device, CommandType.objects.get(pk=STOP), self.user, Source.API)
        return Response(CommandSerializer(stop).data, 202)
