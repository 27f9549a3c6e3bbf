from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, filters, pagination, permissions
from apps.api.idempotency import StoredReply
from apps.notifications import composing
from apps.notifications.channels import BACKENDS
from apps.notifications.models import Channel, Message, Notice, PushToken

MAX_PHONES = 20


class NoticeSerializer(serializers.ModelSerializer):
    device_id = serializers.CharField(allow_null=True)

    class Meta:
        model = Notice
        fields = ["device_id", "alarm_id"]


class MessageSerializer(serializers.ModelSerializer):
    notices = NoticeSerializer(many=True)

    class Meta:
        model = Message
        fields = ["id", "kind", "title", "body", "notices", "create_time", "read_time"]


class InboxFilter(FilterSet):
    unread = filters.BooleanFilter("read_time", "isnull")


class UnreadCountSerializer(serializers.Serializer):
    unread_count = serializers.IntegerField(help_text="In my whole inbox.")


class ReadAllSerializer(serializers.Serializer):
    up_to = serializers.IntegerField(
        required=False, min_value=0, help_text="The id of the newest message on my screen. Later ones stay unread."
    )


class InboxPagination(pagination.NewestFirst):
    def get_paginated_response_schema(self, schema: Mapping[str, object]) -> dict[str, Any]:
        page: dict[str, Any] = super().get_paginated_response_schema(schema)
        page["required"].append("unread_count")
        page["properties"]["unread_count"] = {"type": "integer", "description": "In my whole inbox."}
        return page


@base.summarise("the messages in my inbox")
class InboxViewSet(mixins.ListModelMixin, base.ViewSet):
    staff_permissions = permissions.OWN_ROLES_ONLY
    pagination_class = InboxPagination
    queryset = Message.objects.filter(channel=Channel.INBOX).prefetch_related("notices")
    serializer_class = MessageSerializer
    filterset_class = InboxFilter

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(user=self.user)

    def check_replay(self, reply: StoredReply) -> None:
        if self.detail:
            self.get_object()

    def get_paginated_response(self, data: object) -> Response:
        response = super().get_paginated_response(data)
        response.data["unread_count"] = self._unread().count()
        return response

    def _unread(self) -> QuerySet[Message]:
        return self.get_queryset().filter(read_time=None)

    @extend_schema(summary="Mark all my messages as read", request=ReadAllSerializer, responses=UnreadCountSerializer)
    @action(["post"], detail=False, url_path="read-all")
    def read_all(self, request: Request) -> Response:
        up_to = self.read_body(ReadAllSerializer).get("up_to")
        composing.lock_recipients([self.user.pk])
        messages = self._unread() if up_to is None else self._unread().filter(pk__lte=up_to)
        now = timezone.now()
        messages.update(read_time=now, update_time=now)
        return Response({"unread_count": self._unread().count()})

    @extend_schema(summary="Mark a message as read", request=None)
    @action(["post"], detail=True)
    def read(self, request: Request, id: int) -> Response:
        composing.lock_recipients([self.user.pk])
        message = self.get_object()
        message.read_time = message.read_time or timezone.now()
        message.save()
        return Response(MessageSerializer(message).data)


class ChannelSerializer(serializers.Serializer):
    name = serializers.CharField()
    state = serializers.ChoiceField(["ready", "not_configured", "no_address"])


class ChannelsView(base.View):
    staff_permissions = permissions.OWN_ROLES_ONLY

    @extend_schema(summary="Which channels can reach me", responses=pagination.page_of(ChannelSerializer))
    def get(self, request: Request) -> Response:
        obstacles = {name: backend.obstacle(self.user) for name, backend in BACKENDS.items()}
        results = [{"name": name, "state": obstacles.get(name) or "ready"} for name in Channel.values]
        return pagination.page(request, results)


class PushTokenSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    token = serializers.RegexField(r"^[!-~]+\Z", max_length=1000, help_text="The phone's Firebase registration token.")


@base.summarise("the phones that get my push messages")
class PushTokenViewSet(mixins.DestroyModelMixin, base.PersonalView, base.ViewSet):
    queryset = PushToken.objects.all()
    serializer_class = PushTokenSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(user=self.user)

    @extend_schema(summary="Push to this phone", description="A token that another user had registered becomes mine.")
    def create(self, request: Request) -> Response:
        defaults = {"user": self.user, "session": getattr(request.auth, "session", None)}
        phone, _is_new = PushToken.objects.update_or_create(**self.read_body(PushTokenSerializer), defaults=defaults)
        PushToken.objects.filter(pk__in=self.get_queryset().order_by("-id")[MAX_PHONES:]).delete()
        return Response(PushTokenSerializer(phone).data, 201)
