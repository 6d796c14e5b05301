"""Exits with 0 if the service in this container answers that it is healthy, with or without TLS."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection

address = ("127.0.0.1", int(os.environ["WORKFACE_SERVER__PORT"]))
# The certificate is for the box's public name, and no secret is sent.
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

for link in HTTPSConnection(*address, timeout=5, context=tls), HTTPConnection(*address, timeout=5):
    try:
        link.request("GET", "/healthz")
        sys.exit(0 if link.getresponse().status == 200 else 1)
    except (OSError, HTTPException):
        continue
sys.exit(1)
