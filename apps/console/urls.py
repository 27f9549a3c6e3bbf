"""The admin's pages that belong to no model."""

from django.contrib import admin
from django.urls import path

from apps.console import pipeline_page, visits_page

urlpatterns = [
    path("pipeline-health/", admin.site.admin_view(pipeline_page.show), name="pipeline"),
    path("visits/", admin.site.admin_view(visits_page.show), name="visits"),
]
