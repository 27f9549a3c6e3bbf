"""Search ignores case and Turkish accents in every list and autocomplete."""

from functools import reduce

import pytest
from django.contrib import admin
from django.contrib.admin.utils import get_fields_from_path
from django.db import transaction
from django.db.models import CharField, TextField
from django.urls import get_resolver

from apps.billing.models import Price
from apps.core.admin_base import BaseAdmin, RecordAdmin, changelist_url
from apps.devices.models import District, Manufacturer, Province
from apps.notifications.models import Message
from apps.pipeline.models import CalibrationProfile
from tests.support import farm

SPELLINGS = ["çayır", "ÇAYIR", "cayir"]
IDENTIFIERS = {"device_id", "iccid", "imei"}


@pytest.fixture
def admins(qapu):
    farm.build(qapu).device.change(failed_inputs=["running"])
    Manufacturer.objects.create(name="Acme")
    District.objects.create(name="Harran", province=Province.objects.first())
    CalibrationProfile.objects.create(name="Low meter", variable="AT")
    Price.objects.update(site=farm.ID)
    assert get_resolver().url_patterns  # This registers the admin's pages.
    return admin.site._registry


def searched_text_fields(model, options):
    paths = [path for path in options.search_fields if not path.startswith("=") and path not in IDENTIFIERS]
    return [path for path in paths if isinstance(get_fields_from_path(model, path)[-1], CharField | TextField)]


def test_every_list_finds_its_rows_by_any_spelling(admins, admin_client):
    assert [options for options in admins.values() if not isinstance(options, BaseAdmin)] == []
    request = admin_client.get("/admin/").wsgi_request
    for model, options in admins.items():
        if isinstance(options, RecordAdmin):  # These are searched by a whole id.
            continue
        for path in searched_text_fields(model, options):
            field = get_fields_from_path(model, path)[-1]
            row = options.get_queryset(request).exclude(**{f"{path}__isnull": True}).first()
            assert row, f"The test needs a row of {model.__name__}."
            owner = reduce(getattr, path.split("__")[:-1], row)
            with transaction.atomic():
                field.model.objects.filter(pk=owner.pk).update(**{field.name: "Çayır Kuyusu"})
                for spelling in SPELLINGS:
                    found, _ = options.get_search_results(request, options.get_queryset(request), spelling)
                    assert found.exists(), (model, path, spelling)
                transaction.set_rollback(True)


@pytest.mark.parametrize("spelling", [*SPELLINGS, "kuyusu\0ÇAYIR"])
def test_an_autocomplete_finds_a_device_by_any_spelling(qapu, admin_client, spelling):
    device = qapu.add_device(name="Çayır Kuyusu")
    qapu.add_device(name="Tepe")
    query = {"app_label": "commands", "model_name": "command", "field_name": "device", "term": spelling}
    assert [row["id"] for row in admin_client.get("/admin/autocomplete/", query).json()["results"]] == [device.id]


def test_messages_are_found_by_any_spelling_of_a_whole_username(admins, admin_client):
    user = Message.objects.first().user
    user.username = "Çayır"
    user.save()
    assert admin_client.get(changelist_url(Message, q="CAYIR")).context["cl"].result_list
    assert not admin_client.get(changelist_url(Message, q="CAY")).context["cl"].result_list
