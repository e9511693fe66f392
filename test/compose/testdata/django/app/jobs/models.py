import os

from django.db import models


class Job(models.Model):
    state = models.CharField(max_length=10, default="queued")
    if os.environ["APP_VERSION"] != "v1":
        worked_by = models.CharField(max_length=10, null=True)


class Tick(models.Model):
    second = models.IntegerField()
