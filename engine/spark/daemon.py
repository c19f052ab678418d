"""Takes the place of PySpark's daemon on this machine, so that each Python that it forks has our modules already.

Spark ends a Python that has been idle for a minute, and importing takes far longer than a small write.
"""

import gc
from importlib import import_module

from pyspark.daemon import manager

from engine.spark.tasks import WORK_MODULES

if __name__ == "__main__":
    for name in WORK_MODULES:
        import_module(name)
    gc.freeze()
    manager()
