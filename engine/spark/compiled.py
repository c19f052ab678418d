"""Builds our Java classes. The compiler is Spark's, so that no JDK is needed."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

from catalog_store.model.errors import SetupError
from engine.spark.environment import java_environment
from engine.spark.jars import spark_jars_folder
from engine.spark.java import find_java

# With it someone else's Spark commits to a Delta table in a bucket safely. Delta's own log store looks and then
# writes, and Hadoop makes a write conditional only for a caller that asks for it in code.
LOG_STORE_CLASS = "lakeward.ConditionalLogStore"
STAND_INS_CLASS = "lakeward.StandIns"
_COMPILER = "org.codehaus.commons.compiler.samples.CompilerDemo"


def ensure_compiled(class_name: str, jars: Sequence[Path], folder: Path) -> Path:
    """Return a jar in the folder, with the class as compiled against these."""
    source = Path(__file__).with_name(f"{class_name.rpartition('.')[2]}.java")
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:12]
    target = folder / f"{class_name}-{digest}.jar"
    if target.is_file():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    class_path = os.pathsep.join(map(str, (*jars, *sorted(spark_jars_folder().glob("*.jar")))))
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".build-") as work:
        command = [
            find_java(),
            "-cp",
            class_path,
            _COMPILER,
            "-classpath",
            class_path,
            "-d",
            work,
            str(source),
        ]
        done = subprocess.run(command, env=java_environment(), capture_output=True, text=True, check=False)
        classes = list(Path(work).rglob("*.class"))
        if done.returncode or not classes:
            raise SetupError(f"{source.name} could not be compiled: {done.stderr[-1000:]}")
        with ZipFile(built := Path(work, target.name), "w") as archive:
            for file in classes:
                archive.write(file, file.relative_to(work))
        built.replace(target)
    return target
