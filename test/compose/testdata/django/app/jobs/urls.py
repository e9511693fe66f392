import os

from django.http import HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from jobs.models import Job
from shop.urls import urlpatterns


@csrf_exempt
def order(request):
    if request.method == "POST":
        Job.objects.create()
    else:
        Job.objects.last()
    return HttpResponse("ok", headers={"X-App-Version": os.environ["APP_VERSION"]})


urlpatterns = urlpatterns + [path("", order)]
