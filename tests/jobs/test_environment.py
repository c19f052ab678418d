"""What the Java processes get of the server's environment."""

import os

import pytest

from catalog_store.model.errors import SetupError
from catalog_store.settings import Settings
from engine.spark.environment import java_environment, replaced_environment
from engine.spark.jars import ensure_jars

FOR_A_CLUSTER = {
    "YARN_CONF_DIR",
    "HADOOP_TOKEN_FILE_LOCATION",
    "KRB5CCNAME",
    "KUBECONFIG",
    "KUBERNETES_SERVICE_HOST",
}
FOR_ANY_JVM = {
    "JDK_JAVA_OPTIONS",
    "SPARK_CONF_DIR",
    "HADOOP_CONF_DIR",
    "https_proxy",
    "NO_PROXY",
    "AWS_REGION",
}
FOR_NONE = {"AWS_ROLE_ARN", "GOOGLE_APPLICATION_CREDENTIALS", "HADOOP_CREDSTORE_PASSWORD", "SSH_AUTH_SOCK"}


def test_only_a_clusters_driver_gets_the_clusters_credentials(monkeypatch):
    names = FOR_A_CLUSTER | FOR_ANY_JVM | FOR_NONE
    for name in names:
        monkeypatch.setenv(name, "set")
    assert names & java_environment().keys() == FOR_ANY_JVM
    assert names & java_environment(on_cluster=True).keys() == FOR_ANY_JVM | FOR_A_CLUSTER


def test_the_worker_keeps_its_own_keys_and_the_jvm_cannot_find_them(monkeypatch):
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "keys")
    monkeypatch.delenv("AWS_CONFIG_FILE")
    before = dict(os.environ)
    with replaced_environment(java_environment()):
        assert os.environ["AWS_SHARED_CREDENTIALS_FILE"] == os.environ["AWS_CONFIG_FILE"] == os.devnull
    assert os.environ == before


def test_neither_the_version_check_nor_the_download_of_jars_gets_a_secret(tmp_path, monkeypatch):
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text(
        f'#!/bin/sh\necho "$1 $TZ$PGPASSWORD" >>{tmp_path}/seen\necho \'version "21"\' >&2\nexit 1\n'
    )
    java.chmod(0o700)
    for name, value in {"JAVA_HOME": str(tmp_path), "TZ": "UTC", "PGPASSWORD": "secret"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match="Could not download"):
        ensure_jars(Settings(jars_dir=tmp_path))
    assert (tmp_path / "seen").read_text().splitlines() == ["-version UTC", "-jar UTC"]
