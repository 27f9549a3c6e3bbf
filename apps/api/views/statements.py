"""Drafts, issues and downloads the statements of a project, and those of a site's energy."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django_filters import DateFilter, FilterSet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Language, Project
from apps.accounts.projects import projects_of
from apps.api import base, filters, pagination
from apps.api.lookups import find_managed_project, find_site
from apps.api.views.statement_content import StatementSerializer, WholeStatementSerializer
from apps.api.views.water_prices import BillingView
from apps.billing import accounts
from apps.billing.models import DATE_LIMITS, Statement, sites_billed_by
from apps.billing.statements import files, issuing
from apps.billing.statements.content import Period
from apps.spreadsheets.sheets import XLSX_TYPE

PDF, XLSX = ({(200, media_type): OpenApiTypes.BINARY} for media_type in (files.PDF, XLSX_TYPE))
READ, ISSUE = ["billing.view_statement"], ["billing.view_statement", "billing.add_statement"]
READING, DRAFTING = ["list", "retrieve", "pdf", "xlsx"], ["draft", "draft_pdf", "draft_xlsx"]
NEW, DRAFTS = {201: WholeStatementSerializer}, pagination.page_of(WholeStatementSerializer)


class StatementLanguageSerializer(serializers.Serializer):
    language = serializers.ChoiceField(Language.choices, required=False, help_text="By default, its reader's.")


class StatementPeriodSerializer(StatementLanguageSerializer):
    start = serializers.DateField(validators=DATE_LIMITS)
    end = serializers.DateField(validators=DATE_LIMITS, help_text="Not included.")


class StatementSubjectSerializer(StatementPeriodSerializer):
    user = serializers.IntegerField(required=False, help_text="The member whose account it is of.")
    site = serializers.IntegerField(required=False, help_text="Or the site whose water it is of.")

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        if "user" in attrs and "site" in attrs:
            raise serializers.ValidationError(_("Give either a user or a site."))
        return attrs


class IssuedQuery(StatementPeriodSerializer):
    from_number = serializers.IntegerField(min_value=1, default=1, help_text="For a file with only some of them.")
    to_number = serializers.IntegerField(min_value=1, required=False, help_text="Included.")


class StatementFilter(FilterSet):
    user = filters.IdFilter("account__user")
    site = filters.IdFilter()
    start = DateFilter("start", "gte")
    end = DateFilter("end", "lte")


def read_period(given: dict[str, Any]) -> Period:
    return Period(given["start"], given["end"])


class StatementViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, base.ViewSet):
    queryset = Statement.objects.select_related("account").defer("stated")
    pagination_class = pagination.NewestFirst
    filterset_class = StatementFilter
    is_heavy = True

    def get_serializer_class(self) -> type[serializers.Serializer]:
        return StatementSerializer if self.action in ("list", "issue_all") else WholeStatementSerializer

    def get_drafts(self) -> list[Statement]:
        raise NotImplementedError

    @extend_schema(summary="An issued statement as a PDF", parameters=[StatementLanguageSerializer], responses=PDF)
    @action(detail=True)
    def pdf(self, request: Request, **path: int) -> HttpResponse:
        return files.download([self.get_object()], "pdf", **self.read_query(StatementLanguageSerializer))

    @extend_schema(summary="An issued statement as xlsx", parameters=[StatementLanguageSerializer], responses=XLSX)
    @action(detail=True)
    def xlsx(self, request: Request, **path: int) -> HttpResponse:
        return files.download([self.get_object()], "xlsx", **self.read_query(StatementLanguageSerializer))

    @extend_schema(summary="Statements as they would be issued now", responses=DRAFTS)
    @action(detail=False)
    def draft(self, request: Request, **path: int) -> Response:
        return pagination.page(request, self.get_serializer(self.get_drafts(), many=True).data)

    @extend_schema(summary="Those drafts as a PDF", responses=PDF)
    @action(detail=False, url_path="draft.pdf")
    def draft_pdf(self, request: Request, **path: int) -> HttpResponse:
        return files.download(self.get_drafts(), "pdf")

    @extend_schema(summary="Those drafts as xlsx", responses=XLSX)
    @action(detail=False, url_path="draft.xlsx")
    def draft_xlsx(self, request: Request, **path: int) -> HttpResponse:
        return files.download(self.get_drafts(), "xlsx")


@base.summarise("a project's statements")
@extend_schema_view(**dict.fromkeys(DRAFTING, extend_schema(parameters=[StatementSubjectSerializer])))
class ProjectStatementViewSet(BillingView, StatementViewSet):
    staff_permissions = {
        **dict.fromkeys([*READING, "all_pdf", "all_xlsx"], READ),
        **dict.fromkeys(DRAFTING, (*READ, "billing.view_account")),
        **dict.fromkeys(["create", "issue_all"], ISSUE),
    }

    def restrict(self, queryset: QuerySet) -> QuerySet:
        project = self.get_project()
        return accounts.visible(self.user, queryset.filter(project=project), project)

    def get_drafts(self) -> list[Statement]:
        project, query = self.get_project(), self.read_query(StatementSubjectSerializer)
        if "site" not in query and project not in projects_of(self.user, to_manage=True):
            query.setdefault("user", self.user.pk)
        if subject := self._find_subject(project, query):
            return [issuing.draft(read_period(query), query.get("language"), project=project, **subject)]
        return issuing.draft_all(project, read_period(query), query.get("language"))

    def _find_subject(self, project: Project, given: dict[str, Any]) -> dict[str, Any]:
        if "user" in given:
            visible = accounts.visible(self.user, project.accounts.all(), project, holder="user")
            return {"account": get_object_or_404(visible, user=given["user"])}
        if "site" in given:
            find_managed_project(self.user, project.pk)
            return {"site": get_object_or_404(sites_billed_by(project.pk), pk=given["site"])}
        return {}

    @extend_schema(summary="Issue a member's or a site's statement", request=StatementSubjectSerializer, responses=NEW)
    def create(self, request: Request, project_id: int) -> Response:
        project, body = self.get_project(), self.read_body(StatementSubjectSerializer)
        if not (subject := self._find_subject(project, body)):
            raise serializers.ValidationError(_("Give either a user or a site."))
        statement = issuing.issue(read_period(body), body.get("language"), by=self.user, project=project, **subject)
        return Response(self.get_serializer(statement).data, 201)

    @extend_schema(
        summary="Issue all members' statements",
        description="Up to 500, for those who have none for the period. Repeat the request until it issues no more.",
        request=StatementPeriodSerializer,
        responses=pagination.page_of(StatementSerializer),
    )
    @action(detail=False, methods=["post"], url_path="all")
    def issue_all(self, request: Request, project_id: int) -> Response:
        project, body = self.get_project(), self.read_body(StatementPeriodSerializer)
        issued = issuing.issue_all(project, read_period(body), body.get("language"), by=self.user)
        return pagination.page(request, self.get_serializer(issued, many=True).data)

    @extend_schema(summary="All members' statements of a period in one PDF", parameters=[IssuedQuery], responses=PDF)
    @action(detail=False, url_path="all.pdf")
    def all_pdf(self, request: Request, project_id: int) -> HttpResponse:
        return self._download_all("pdf")

    @extend_schema(summary="All members' statements of a period as xlsx", parameters=[IssuedQuery], responses=XLSX)
    @action(detail=False, url_path="all.xlsx")
    def all_xlsx(self, request: Request, project_id: int) -> HttpResponse:
        return self._download_all("xlsx")

    def _download_all(self, extension: str) -> HttpResponse:
        statements, query = self.get_queryset().exclude(account=None), self.read_query(IssuedQuery)
        statements = statements.filter(start=query["start"], end=query["end"], number__gte=query["from_number"])
        if "to_number" in query:
            statements = statements.filter(number__lte=query["to_number"])
        return files.download(statements.order_by("number"), extension, query.get("language"))


@base.summarise("the statements of a site's energy")
@extend_schema_view(**dict.fromkeys(DRAFTING, extend_schema(parameters=[StatementPeriodSerializer])))
class SiteStatementViewSet(StatementViewSet):
    staff_permissions = {
        **dict.fromkeys([*READING, *DRAFTING], (*READ, "devices.view_site", "finance.view_contract")),
        "create": [*ISSUE, "devices.view_site", "finance.view_contract"],
    }

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(project=None, site=find_site(self.request, self.kwargs["site_id"]))

    def get_drafts(self) -> list[Statement]:
        site, query = find_site(self.request, self.kwargs["site_id"]), self.read_query(StatementPeriodSerializer)
        return [issuing.draft(read_period(query), query.get("language"), site=site)]

    @extend_schema(summary="Issue a statement of a site's energy", request=StatementPeriodSerializer, responses=NEW)
    def create(self, request: Request, site_id: int) -> Response:
        site, body = find_site(request, site_id), self.read_body(StatementPeriodSerializer)
        statement = issuing.issue(read_period(body), body.get("language"), by=self.user, site=site)
        return Response(self.get_serializer(statement).data, 201)
