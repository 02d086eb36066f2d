from typing import Any

from progsmith.execution.driver import Driver, installed_devices
from progsmith.execution.rows import require_device

__all__ = ["installed_devices", "require_device"]
BATCH = 32


class AnyStation(Driver):
    @property
    def workers(self) -> int:
        return self.files_at_once // BATCH


open_station, start_checks = AnyStation, Driver.check_jobs


def timed_files(driver: Driver, files: Any, checked: Any, options: str) -> Any:
    return driver.time_checked(files, checked)
