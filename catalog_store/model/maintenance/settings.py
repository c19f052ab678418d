"""The `LAKEWARD_MAINTENANCE_*` settings."""

from pydantic import BaseModel


class MaintenanceSettings(BaseModel):
    pass
