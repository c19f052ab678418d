"""Finds Java, and fetches the jars that Spark needs into a cache, once."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from xml.sax.saxutils import quoteattr

from catalog_store.model.errors import SetupError
from catalog_store.model.settings import Settings

_SUPPORTED_JAVA = (17, 21)
_DOWNLOAD_SECONDS = 900


@dataclass(frozen=True, slots=True)
class Jar:
    coordinates: str
    sha256: str

    @property
    def file_name(self) -> str:
        _, artifact, version = self.coordinates.split(":")
        return f"{artifact}-{version}.jar"


ICEBERG_RUNTIME = Jar(
    "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    "3123c3798af642dd537230923548e013ef41cc28b6626e5225808cf5670a0f82",
)
ICEBERG_AWS = Jar(
    "org.apache.iceberg:iceberg-aws-bundle:1.12.0",
    "dd7e49ffa4ac9b215bed846581991259e3aec9bb2fa08d6cec029c46cd66d957",
)
# The AWS bundle too, whatever the warehouse: the operator can give a tenant a bucket while a worker runs.
WORKER_JARS = (ICEBERG_RUNTIME, ICEBERG_AWS)


def find_java() -> str:
    """The one that Spark will start."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    if java is None:
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise SetupError(f"Spark needs Java 17 or 21, and there is no java {where}.")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?([0-9]+)', banner)
    if version is None or int(version[1]) not in _SUPPORTED_JAVA:
        found = f"is Java {version[1]}" if version else "does not run"
        raise SetupError(f"Spark needs Java 17 or 21, but {java} {found}: point JAVA_HOME at one.")
    return java


def ensure_jars(settings: Settings, jars: Sequence[Jar] = WORKER_JARS) -> list[Path]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakeward" / "jars"
    folder = (settings.jars_dir or cache).resolve()
    for jar in jars:
        if not (folder / jar.file_name).is_file():
            print(f"Fetching {jar.coordinates} into {folder}.", file=sys.stderr, flush=True)
            try:
                _fetch(jar, folder, settings.maven_repository)
            except (OSError, subprocess.SubprocessError):
                raise SetupError(
                    f"Could not download {jar.coordinates}: check the network, set LAKEWARD_MAVEN_REPOSITORY "
                    f"to a mirror, or put {jar.file_name} in {folder}."
                ) from None
    return [folder / jar.file_name for jar in jars]


def _fetch(jar: Jar, folder: Path, repository: str | None) -> None:
    """With Ivy, the resolver that Spark ships, which knows Maven Central."""
    spark = find_spec("pyspark")
    ivy = next(Path(str(spark and spark.origin)).with_name("jars").glob("ivy-*.jar"))
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".fetch-") as work:
        root = f"root={quoteattr(repository)}" if repository else ""
        Path(work, "ivy.xml").write_text(
            '<ivysettings><settings defaultResolver="maven"/>'
            f'<resolvers><ibiblio name="maven" m2compatible="true" {root}/></resolvers></ivysettings>'
        )
        command = [find_java(), "-jar", str(ivy), "-settings", "ivy.xml", "-cache", f"{work}/cache"]
        command += ["-notransitive", "-confs", "master", "-dependency", *jar.coordinates.split(":")]
        subprocess.run(command, cwd=work, capture_output=True, check=True, timeout=_DOWNLOAD_SECONDS)
        fetched = Path(work, "cache", *jar.coordinates.split(":")[:2], "jars", jar.file_name)
        with fetched.open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != jar.sha256:
                raise SetupError(
                    f"The download of {jar.coordinates} does not have its pinned checksum, and was discarded."
                )
        fetched.replace(folder / jar.file_name)
