from django import template

from apps.billing.statements import wording

register = template.Library()
register.filter("unit_price", wording.number)
