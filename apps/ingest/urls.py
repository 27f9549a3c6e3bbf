from django.urls import path

from apps.ingest import views

urlpatterns = [
    path("", views.single),
    path("v1/ingest", views.single),
    path("v1/ingest/batch", views.batch),
    path("healthz", views.health),
]
