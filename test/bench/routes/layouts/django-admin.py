"""Prints the routes of Django's admin and account views, from its own URL resolver."""
import re

import django
from django.conf import settings

APPS = ["admin", "auth", "contenttypes", "sessions", "messages", "sites", "flatpages", "redirects"]
settings.configure(INSTALLED_APPS=["django.contrib." + app for app in APPS], SECRET_KEY="unused")
django.setup()

from django.contrib import admin
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.urls import include, path

VALUES = {"uidb64": "{code}", "token": "{token}"}
patterns = [path("admin/", admin.site.urls), path("accounts/", include("django.contrib.auth.urls"))]
for _, regex, _, _ in extract_views_from_urlpatterns(patterns):
    route = simplify_regex(regex)
    if "<url>" in route:  # the admin's answer to anything else
        continue
    for app in ["auth", "sites", "flatpages", "redirects"] if "<app_label>" in route else [""]:
        print("GET", re.sub(r"<(?:\w+:)?(\w+)>", lambda m: VALUES.get(m[1], "{number}"), route.replace("<app_label>", app)))
