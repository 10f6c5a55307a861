"""Verifies a notification with the Standard Webhooks library, and prints its payload.

usage: python webhook.py SECRET HEADERS BODY, where HEADERS is a JSON object
"""

import json
import sys

from standardwebhooks import Webhook

secret, headers, body = sys.argv[1:]
print(json.dumps(Webhook(secret).verify(body, json.loads(headers))))
