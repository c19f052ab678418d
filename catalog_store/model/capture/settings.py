"""The `LAKEWARD_CAPTURE_*` settings."""

from pydantic import BaseModel


class CaptureSettings(BaseModel):
    pass
