from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, pagination, permissions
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
    devices = rules.DevicesField(min_length=1, max_length=rules.MAX_DEVICES)
    limit = serializers.FloatField(required=False, validators=[finite])
    is_active = serializers.BooleanField(default=True, help_text="False, to backtest it first.")
    actions = rules.steps_field()


class UseTemplateView(base.View):
    staff_permissions = {"post": ["rules.add_rulegroup", *permissions.RULES_AND_STEPS]}
    locks_caller = True

    @extend_schema(
        summary="Create a rule group from a template",
        operation_id="rule_templates_use",
        request=FromTemplateSerializer,
        responses={201: rules.RuleGroupSerializer},
    )
    def post(self, request: Request, name: str) -> Response:
        if name not in presets.TEMPLATES:
            raise NotFound(_("There is no such template."))
        rules.lock_devices(request)
        body = self.read_body(FromTemplateSerializer)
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
