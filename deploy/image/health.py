"""The image's health check. Unlike urllib, http.client ignores a container's proxy variables."""

import os
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ["LIKEWISE_PORT"]), timeout=4)
try:
    connection.request("GET", "/ready")
    sys.exit(connection.getresponse().status != 200)
except OSError as error:
    sys.exit(f"Not ready: {error}")
