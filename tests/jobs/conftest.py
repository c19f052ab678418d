import os
import subprocess
from types import SimpleNamespace

import pytest

from tests.support.quick_spark import DEFAULT_SPARK
from tests.support.servers import LAKEWARD, InProcess, descendants
from tests.support.services import wait_for

SECRET = "not-for-the-jvm"
SECRET_VARIABLES = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AZURE_CLIENT_SECRET",
    "PGPASSWORD",
    "ONE_THAT_NOBODY_THOUGHT_OF",
)


@pytest.fixture(scope="session")
def small_worker(tmp_path_factory):
    """A separate `lakeward worker` with the least heap that Spark takes, against an API in this process."""
    settings = {
        "LAKEWARD_SPARK_MEMORY": "512m",
        "LAKEWARD_SPARK_MASTER": "local[2]",
        "LAKEWARD_REGEX_TIMEOUT_SECONDS": "2",
        "LAKEWARD_COMMIT_RETRIES": "2",
        "LAKEWARD_MAINTENANCE_JOBS": "0",
        **DEFAULT_SPARK,
    }
    api = InProcess(tmp_path_factory.mktemp("faults"), settings)
    environment = os.environ | api.environment | {"LAKEWARD_URL": api.url}
    environment |= dict.fromkeys(SECRET_VARIABLES, SECRET)
    with (api.folder / "worker.log").open("wb") as log:
        worker = subprocess.Popen([LAKEWARD, "worker"], env=environment, stderr=log)

    def jvm():
        return wait_for(lambda: descendants(worker.pid, "deploy.SparkSubmit --conf"), "the JVM")[0]

    yield SimpleNamespace(api=api, jvm=jvm, secret=SECRET)
    worker.terminate()
    worker.wait(60)
    api.stop()
