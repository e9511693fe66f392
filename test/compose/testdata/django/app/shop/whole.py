"""The admin site with a queue of jobs, a worker and a scheduler, served without a front proxy."""
from shop.settings import *

ALLOWED_HOSTS = ["*"]
SECURE_SSL_REDIRECT = False
ROOT_URLCONF = "jobs.urls"
INSTALLED_APPS = INSTALLED_APPS + ["jobs"]
