import os
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildInParallel(build_ext):
    """setuptools compiles the files of an extension one by one."""

    def build_extension(self, extension: Extension) -> None:
        compile_in_turn = self.compiler.compile

        def compile_at_once(sources: list[str], **options: Any) -> list[str]:
            slowest_first = sorted(sources, key=lambda source: "stage" not in Path(source).parts)
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                objects = {source: pool.submit(compile_in_turn, [source], **options) for source in slowest_first}
            return [objects[source].result()[0] for source in sources]

        self.compiler.compile = compile_at_once
        super().build_extension(extension)


# A free-threaded CPython cannot load what is built for the stable ABI of 3.10.
wheel = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp310"}

setup(cffi_modules=["build_ext.py:ffi"], cmdclass={"build_ext": BuildInParallel}, options={"bdist_wheel": wheel})
