from django.urls import path

from apps.live import views

app_name = "live"
urlpatterns = [
    path("stream", views.StreamView.as_view(), name="stream"),
    path("stream/tickets", views.TicketView.as_view(), name="stream-ticket"),
]
