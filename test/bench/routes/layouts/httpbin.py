"""Prints httpbin's routes, from its own URL map."""
import re

from httpbin import app

VALUES = {"user": "{user}", "passwd": "{token}", "name": "{word}", "value": "{token}", "etag": "{hash}", "anything": "{slug}",
          "qop": "auth", "algorithm": "MD5", "stale_after": "never"}
for rule in app.url_map.iter_rules():
    if rule.endpoint != "static":
        method = "GET" if "GET" in rule.methods else min(rule.methods - {"HEAD", "OPTIONS"})
        print(method, re.sub(r"<(?:\w+:)?(\w+)>", lambda m: VALUES.get(m[1], "{number}"), rule.rule))
