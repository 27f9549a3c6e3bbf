from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import audit
from apps.accounts.models import Project
from apps.accounts.projects import projects_of
from apps.actions import project_templates
from apps.actions.project_templates import Order
from apps.api import base, fields, pagination, permissions
from apps.api.views import rules
from apps.core.validators import finite
from apps.rules import presets


class TemplateSerializer(serializers.Serializer):
    name = serializers.CharField()
    title = serializers.CharField()
    limit_meaning = serializers.CharField(allow_blank=True, help_text="Empty if it takes no limit.")
    default_limit = serializers.FloatField(allow_null=True)


class TemplatesView(base.View):
    staff_permissions = permissions.OWN_ROLES_ONLY

    @extend_schema(summary="List rule templates", responses=pagination.page_of(TemplateSerializer))
    def get(self, request: Request) -> Response:
        results = [
            {
                "name": name,
                "title": template.title(request.LANGUAGE_CODE),
                "limit_meaning": template.limit_meaning,
                "default_limit": template.default_limit,
            }
            for name, template in presets.TEMPLATES.items()
        ]
        return pagination.page(request, results)


class FromTemplateSerializer(serializers.Serializer):
    devices = rules.DevicesField(required=False, min_length=1, max_length=rules.MAX_DEVICES)
    project = fields.ReferenceField(
        Project,
        lambda user: projects_of(user, to_manage=True),
        required=False,
        help_text="In place of `devices`. Without a `limit`, each motor gets one from its own nameplate.",
    )
    limit = serializers.FloatField(required=False, validators=[finite])
    is_active = serializers.BooleanField(default=True, help_text="False, to backtest it first.")
    actions = rules.steps_field()

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        if "devices" not in attrs and "project" not in attrs:
            raise serializers.ValidationError({"devices": _("Give either devices or a project.")}, "required")
        if "devices" in attrs and "project" in attrs:
            raise serializers.ValidationError({"project": _("Give either devices or a project.")}, "not_applicable")
        return attrs


class TemplateResultSerializer(serializers.Serializer):
    device_id = serializers.CharField()
    name = serializers.CharField(allow_blank=True)
    status = serializers.CharField(help_text=f"One of {', '.join(project_templates.Status)}.")
    message = serializers.CharField()
    group = serializers.IntegerField(allow_null=True)
    limit = serializers.FloatField(allow_null=True)


class UseTemplateView(base.View):
    staff_permissions = {"post": ["rules.add_rulegroup", *permissions.RULES_AND_STEPS]}
    locks_caller = True

    @extend_schema(
        summary="Create a rule group from a template",
        operation_id="rule_templates_use",
        request=FromTemplateSerializer,
        responses={201: rules.RuleGroupSerializer, 200: pagination.page_of(TemplateResultSerializer)},
    )
    def post(self, request: Request, name: str) -> Response:
        """With `devices`, the reply is the new group. With a `project`, it is a result for each device."""
        if name not in presets.TEMPLATES:
            raise NotFound(_("There is no such template."))
        rules.lock_devices(request)
        body = self.read_body(FromTemplateSerializer)
        if "project" in body:
            return self._use_on_project(name, body)
        group = presets.create(
            name,
            body["devices"],
            body.get("limit"),
            request.LANGUAGE_CODE,
            is_active=body["is_active"],
            owner=self.user,
        )
        rules.replace_steps(group, body.get("actions", []), self.user)
        return Response(rules.RuleGroupSerializer(group, context={"request": request}).data, 201)

    def _use_on_project(self, name: str, body: dict[str, Any]) -> Response:
        steps = body.get("actions", [])
        order = Order(name, body.get("limit"), body["is_active"], steps, self.user, self.request.LANGUAGE_CODE)
        results = project_templates.use(order, body["project"])
        audit.add_devices(self.request, *(result.device_id for result in results))
        return pagination.page(self.request, list(TemplateResultSerializer(results, many=True).data))
