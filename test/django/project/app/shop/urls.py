import os

from django.contrib import admin
from django.http import HttpResponse
from django.urls import path


def version(request):
    return HttpResponse(os.environ["APP_VERSION"], content_type="text/plain")


def client(request):
    return HttpResponse(request.headers.get("X-Forwarded-For", ""), content_type="text/plain")


urlpatterns = [
    path("admin/", admin.site.urls),
    path("healthz", version),
    path("favicon.ico", version),
    path("client", client),
]
