"""Every setting, read from `LAKEWARD_*` variables. docs/configuration.md describes each."""

from pydantic import ValidationError

from catalog_store.capture.settings import CaptureSettings
from catalog_store.maintenance.settings import MaintenanceSettings
from catalog_store.model.errors import SetupError
from catalog_store.model.settings import CoreSettings


class Settings(CoreSettings, CaptureSettings, MaintenanceSettings):
    pass


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(f"LAKEWARD_{str(first['loc'][0]).upper()} is not valid: {first['msg']}.") from None
    except ValueError as error:
        raise SetupError(f"A LAKEWARD_ variable is not valid: {error}.") from None
