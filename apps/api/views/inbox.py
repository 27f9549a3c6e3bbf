from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, viewsets
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.api import pagination
from apps.api.authentication import user_of
from apps.notifications import composing
from apps.notifications.channels import CARRIERS
from apps.notifications.models import Channel, Message, Notice, PushToken

MAX_PHONES = 20


class NoticeSerializer(serializers.ModelSerializer):
    device_id = serializers.CharField()

    class Meta:
        model = Notice
        fields = ["device_id", "alarm_id"]


class MessageSerializer(serializers.ModelSerializer):
    notices = NoticeSerializer(many=True)

    class Meta:
        model = Message
        fields = ["id", "kind", "title", "body", "notices", "create_time", "read_time"]


@extend_schema_view(list=extend_schema(summary="List my inbox"))
class Inbox(mixins.ListModelMixin, viewsets.GenericViewSet):
    permission_classes = [IsAuthenticated]
    pagination_class = pagination.NewestFirst
    queryset = Message.objects.filter(channel=Channel.INBOX).prefetch_related("notices")
    serializer_class = MessageSerializer
    lookup_field = "id"

    def get_queryset(self) -> QuerySet[Message]:
        return super().get_queryset().filter(user=user_of(self.request))

    @extend_schema(summary="Mark a message as read", request=None)
    @transaction.atomic
    def read(self, request: Request, id: int) -> Response:
        composing.lock_recipients([user_of(request).pk])
        message = self.get_object()
        message.read_time = message.read_time or timezone.now()
        message.save()
        return Response(MessageSerializer(message).data)


class ChannelSerializer(serializers.Serializer):
    name = serializers.CharField()
    state = serializers.ChoiceField(["ready", "not_configured", "no_address"])


class Channels(APIView):
    permission_classes = [IsAuthenticated]

    @extend_schema(summary="Which channels can reach me", responses=pagination.page_of(ChannelSerializer))
    def get(self, request: Request) -> Response:
        obstacles = {name: carrier.obstacle(user_of(request)) for name, carrier in CARRIERS.items()}
        results = [{"name": name, "state": obstacles.get(name) or "ready"} for name in Channel.values]
        return pagination.page(request, results, None)


class PushTokenSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    token = serializers.RegexField(r"^[!-~]+\Z", max_length=1000, help_text="The phone's Firebase registration token.")


@extend_schema_view(destroy=extend_schema(summary="Stop pushing to a phone"))
class PushTokens(mixins.DestroyModelMixin, viewsets.GenericViewSet):
    permission_classes = [IsAuthenticated]
    queryset = PushToken.objects.all()
    serializer_class = PushTokenSerializer
    lookup_field = "id"

    def get_queryset(self) -> QuerySet[PushToken]:
        return user_of(self.request).push_tokens.all()

    @extend_schema(summary="Push to this phone", description="A token that another user had registered becomes mine.")
    def create(self, request: Request) -> Response:
        given = PushTokenSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        phone, _ = PushToken.objects.update_or_create(**given.validated_data, defaults={"user": user_of(request)})
        PushToken.objects.filter(pk__in=self.get_queryset().order_by("-id")[MAX_PHONES:]).delete()
        return Response(PushTokenSerializer(phone).data, 201)
