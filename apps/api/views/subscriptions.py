"""A person's choice of a push for a pump's start and stop."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base
from apps.api.lookups import find_device
from apps.commands.models import Reason
from apps.core.envelope import Conflict
from apps.devices import access, stations
from apps.devices.models import Device, DeviceKind
from apps.notifications.models import PumpSubscription


class SubscriptionSerializer(serializers.Serializer):
    on_start = serializers.BooleanField(help_text="Send me a push when this pump starts.")
    on_stop = serializers.BooleanField(help_text="Send me a push when this pump stops.")


class SubscriptionView(base.PersonalView):
    locks_caller = True

    @extend_schema(summary="Whether I get a push when this pump starts or stops", responses=SubscriptionSerializer)
    def get(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id, access.WITH_MEMBERS)
        return Response(SubscriptionSerializer(self._find(device)).data)

    @extend_schema(
        summary="Choose a push for this pump's start or stop",
        request=SubscriptionSerializer,
        responses=SubscriptionSerializer,
    )
    def patch(self, request: Request, device_id: str) -> Response:
        """Anyone who may see the pump may choose, for themself."""
        device = find_device(request, device_id, access.WITH_MEMBERS)
        subscription = self._find(device)
        serializer = SubscriptionSerializer(data=request.data, partial=True)
        serializer.is_valid(raise_exception=True)
        for name, value in serializer.validated_data.items():
            setattr(subscription, name, value)
        if subscription.on_start or subscription.on_stop:
            if device.kind == DeviceKind.WEATHER_STATION:
                raise Conflict(Reason.NO_PUMP.value, str(Reason.NO_PUMP.label))
            stations.check_not_swapped([device.pk])
            (subscription.station,) = stations.get_or_create([device.pk])
            subscription.save()
        elif subscription.pk:
            subscription.delete()
        return Response(SubscriptionSerializer(subscription).data)

    def _find(self, device: Device) -> PumpSubscription:
        stored = PumpSubscription.objects.filter(user=self.user, station__device=device).first()
        return stored or PumpSubscription(user=self.user)
