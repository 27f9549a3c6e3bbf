"""Takes a deleted person's name and notes out of the books. It is the only change that an issued statement gets."""

from django.db import transaction
from django.db.models import Q

from apps.accounts.models import User
from apps.billing import models
from apps.billing.models import Account, Payment, Statement
from apps.devices.names import name_of


@transaction.atomic
def erase(user_id: int) -> None:
    project_ids = list(Account.objects.filter(user=user_id).values_list("project", flat=True))
    models.lock(*project_ids)  # A statement that is being issued may still have read the name.
    Payment.objects.filter(account__user=user_id).update(note="")
    name = name_of(User.objects.get(pk=user_id))
    with_name = Q(account__user=user_id) | Q(account=None, content__irrigations__contains=[{"user": user_id}])
    for statement in Statement.objects.filter(with_name, project__in=project_ids):
        content = statement.content
        if statement.account_id:
            content["name"] = name
        for irrigation in content["irrigations"]:
            if irrigation["user"] == user_id:
                irrigation["user_name"] = name
        for payment in content["payments"]:
            payment["note"] = ""
        statement.save(update_fields=["content"])
