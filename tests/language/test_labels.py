from django.contrib import admin
from django.contrib.admin.utils import flatten_fieldsets
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.operations import AlterField, AlterModelOptions
from django.urls import get_resolver

from apps.core.alter_labels import AlterLabels


def without_labels(field):
    _, path, args, options = field.deconstruct()
    if "base_field" in options:
        options["base_field"] = without_labels(options["base_field"])
    return path, args, {name: value for name, value in options.items() if name not in field.non_db_attrs}


def test_a_migration_of_labels_skips_no_change_of_a_table():
    loader = MigrationLoader(None)
    changes = [
        (key, operation.state_operations)
        for key, migration in loader.graph.nodes.items()
        for operation in migration.operations
        if isinstance(operation, AlterLabels)
    ]
    assert changes
    for key, operations in changes:
        before = loader.project_state(key, at_end=False)
        for operation in operations:
            assert isinstance(operation, AlterField | AlterModelOptions)
            if isinstance(operation, AlterField):
                old = before.models[key[0], operation.model_name].fields[operation.name]
                assert without_labels(operation.field) == without_labels(old)


def test_every_label_that_the_admin_shows_is_translatable(rf, admin_user):
    assert get_resolver().url_patterns  # this registers the admin's pages
    request = rf.get("/admin/")
    request.user = admin_user
    pages = [page for model, page in admin.site._registry.items() if model.__module__.startswith("apps.")]
    inlines = [inline(page.model, admin.site) for page in pages for inline in page.inlines]

    untranslatable = []
    for page in [*pages, *inlines]:
        options = page.model._meta
        shown = [*flatten_fieldsets(page.get_fieldsets(request)), *getattr(page, "list_display", ())]
        fields = [field for field in options.get_fields() if field.name in shown and field.concrete]
        labels = [options.verbose_name, options.verbose_name_plural, options.app_config.verbose_name]
        labels += [label for field in fields for label in (field.verbose_name, field.help_text)]
        untranslatable += [(options.label, label) for label in labels if type(label) is str and label != label.upper()]
    assert untranslatable == []
