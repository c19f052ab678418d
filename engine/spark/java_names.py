"""Has Py4J look each Java class up once.

It asks the JVM about every part of a dotted name, each time, and the JVM searches all its jars for each part.
"""

from typing import Any

from py4j.java_gateway import JavaPackage, JVMView


def remember_names(jvm: JVMView) -> None:
    """In place, since PySpark uses the same view."""
    jvm.__class__ = _View


class _Remembering:
    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)  # type: ignore[misc]
        if isinstance(found, JavaPackage):
            found.__class__ = _Package
        setattr(self, name, found)
        return found


class _View(_Remembering, JVMView):
    pass


class _Package(_Remembering, JavaPackage):
    pass
