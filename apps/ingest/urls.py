from django.urls import path

from apps.ingest import views

urlpatterns = [
    path("", views.ingest_packet),
    path("v1/ingest", views.ingest_packet),
    path("v1/ingest/batch", views.ingest_batch),
    path("healthz", views.health),
]
