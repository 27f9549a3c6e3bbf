"""The operator's terms, and a person's own data."""

from django.db.models import QuerySet
from django.http import FileResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, throttles
from apps.api.views.login import AnonymousView
from apps.privacy import export, terms
from apps.privacy.models import Acceptance, Terms

EXPORTS_PER_HOUR = 10


class TermsSerializer(serializers.ModelSerializer):
    class Meta:
        model = Terms
        fields = ["version", "text", "create_time"]


class TermsView(AnonymousView):
    @extend_schema(summary="The operator's terms that are in force", responses=TermsSerializer)
    def get(self, request: Request) -> Response:
        if not (current := terms.in_force()):
            raise NotFound(_("The operator has published no terms."))
        return Response(TermsSerializer(current).data)


class AcceptanceSerializer(serializers.ModelSerializer):
    version = serializers.CharField(source="terms.version", max_length=40)

    class Meta:
        model = Acceptance
        fields = ["id", "version", "create_time"]


@base.summarise("the versions of the terms that I have accepted")
class AcceptanceViewSet(mixins.ListModelMixin, base.PersonalView, base.ViewSet):
    queryset = Acceptance.objects.select_related("terms")
    serializer_class = AcceptanceSerializer
    locks_caller = True

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(user=self.user)

    @extend_schema(summary="Accept the terms that are in force")
    def create(self, request: Request) -> Response:
        acceptance = terms.accept(self.user, self.read_body(AcceptanceSerializer)["terms"]["version"])
        return Response(AcceptanceSerializer(acceptance).data, 201)


class ExportView(base.PersonalView):
    is_heavy = True

    @extend_schema(summary="Download my own data", responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request) -> FileResponse:
        """A zip with one JSON file for each kind of data."""
        throttles.enforce(f"export:{self.user.pk}", EXPORTS_PER_HOUR, 3600)
        return FileResponse(
            export.write_zip(self.user),
            as_attachment=True,
            filename=f"qapu-{timezone.localdate()}.zip",
            content_type="application/zip",
            headers={"Cache-Control": "no-store"},
        )
