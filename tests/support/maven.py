"""Jars for the tests that run other projects' Java against us."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

BUILD_CLASS_PATH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"


def run(command, folder):
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900
    )


def compiled(source, pom, folder):
    """The class path of one Java file and its jars. The pom names Eclipse's compiler, as not every Java has its own."""
    if not shutil.which("mvn"):
        pytest.skip(f"Maven is not installed: no `mvn` was found to fetch what {pom} names.")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakeward"
    listing = folder / "class-path"
    options = [f"-Dmaven.repo.local={cache / 'compatibility-kit'}", f"-Dmdep.outputFile={listing}"]
    maven = run(["mvn", "--batch-mode", "--quiet", "--file", pom, *options, BUILD_CLASS_PATH], folder)
    assert maven.returncode == 0, maven.stdout
    jars, classes = listing.read_text(), folder / "classes"
    eclipse = ["org.eclipse.jdt.internal.compiler.batch.Main", "-17", "-proc:none"]
    compiler = run(["java", "-cp", jars, *eclipse, "-cp", jars, "-d", classes, source], folder)
    assert compiler.returncode == 0, compiler.stdout
    return f"{classes}{os.pathsep}{jars}"
