"""The door through Prefect. A flow only wraps a call of the library."""

import os

# Prefect reads these once, when it is first imported.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
}.items():
    os.environ.setdefault(_name, _value)
