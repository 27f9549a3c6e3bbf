"""Autocomplete fields for forms whose model has no foreign key to a device."""

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelect, AutocompleteSelectMultiple
from django.utils.translation import gettext_lazy as _

from apps.devices.models import Device, Station

DEVICE = Station._meta.get_field("device")


def device_choice() -> "forms.ModelChoiceField[Device]":
    return forms.ModelChoiceField(
        Device.objects.all(), label=_("Device"), widget=AutocompleteSelect(DEVICE, admin.site)
    )


def devices_choice() -> "forms.ModelMultipleChoiceField[Device]":
    widget = AutocompleteSelectMultiple(DEVICE, admin.site)
    return forms.ModelMultipleChoiceField(Device.objects.all(), label=_("Devices"), required=False, widget=widget)
