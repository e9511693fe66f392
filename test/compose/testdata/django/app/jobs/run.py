"""python3 -m jobs.run worker|scheduler|report. Neither loop protects itself: a kill loses a job, and two schedulers tick twice."""
import json
import os
import signal
import sys
import threading
import time

stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

import django

django.setup()
from jobs.models import Job, Tick

VERSION = os.environ["APP_VERSION"]


def worker():
    if os.environ.get("BROKEN_WORKER"):
        raise ImportError("No module named 'invoices'")
    while not stopping.is_set():
        batch = list(Job.objects.filter(state="queued").values_list("id", flat=True))
        Job.objects.filter(id__in=batch).update(state="claimed")
        time.sleep(0.5)
        Job.objects.filter(id__in=batch).update(state="done", **({} if VERSION == "v1" else {"worked_by": VERSION}))


def scheduler():
    while True:
        second = int(time.time()) + 1
        if stopping.wait(second - time.time() + 0.01):
            return
        Tick.objects.create(second=second)


def report():
    seconds = list(Tick.objects.values_list("second", flat=True))
    counts = {"Jobs": Job.objects.count(), "Done": Job.objects.filter(state="done").count()}
    print(json.dumps({**counts, "Ticks": len(seconds), "Repeated": len(seconds) - len(set(seconds))}))


globals()[sys.argv[1]]()
