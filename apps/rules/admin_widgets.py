from django import forms
from django.urls import reverse_lazy
from unfold.widgets import UnfoldAdminTextInputWidget

EDITOR_MEDIA = forms.Media(
    js=["admin/js/jquery.init.js", "rules/editors.js"],
    css={"screen": ["rules/editors.css"]},
)
# The script asks this address about the devices that the form names.
DEVICE_FACTS = {"data-facts-url": reverse_lazy("admin:rules_rulegroup_device_facts")}


class VariableInput(UnfoldAdminTextInputWidget):
    """Offers the variables that the form's devices send. Any other can be typed, as a sensor may be yet to come."""

    def __init__(self) -> None:
        super().__init__({"class": "q-variable", "autocomplete": "off", "maxlength": 64, **DEVICE_FACTS})

    @property
    def media(self) -> forms.Media:
        return EDITOR_MEDIA
