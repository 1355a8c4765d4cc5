# SPDX-License-Identifier: MIT
"""Builds the Python package with the library inside it, and a keeper beside it."""

import platform
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

INCLUDES = ["lib/include", "lib", "kmod"]
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE=1", "-fvisibility=hidden", "-Wno-sign-compare",
         "-ftls-model=initial-exec", "-fexceptions"]
X86_FLAGS = ["-mcx16", "-mprfchw"] if platform.machine() == "x86_64" else []


class BuildWithKeeper(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        super().build_extension(extension)
        sources = ["lib/base/view.c", "lib/host/wire.c"]
        sources += [*glob("tools/keeper/*.c"), *glob("kmod/core/*.c")]
        objects = self.compiler.compile(sources, f"{self.build_temp}/keeper",
                                        include_dirs=INCLUDES, extra_postargs=FLAGS)
        directory = Path(self.get_ext_fullpath(extension.name)).parent / "sharc"
        self.compiler.link_executable(objects, "sharc-keeper", str(directory))


setup(
    version=Path("lib/include/sharc/base.h").read_text().split('SHARC_VERSION "')[1].split('"')[0],
    license="MIT",
    cmdclass={"build_ext": BuildWithKeeper},
    ext_modules=[Extension(
        "sharc._sharc",
        sorted(set(glob("lib/*/*.c")) - set(glob("lib/arc/*.c"))),
        include_dirs=INCLUDES,
        depends=glob("lib/**/*.h", recursive=True) + glob("kmod/*/*.[ch]"),
        define_macros=[("KEEPER_PATH", '""'), ("SHARC_NO_INLINE", None)],
        libraries=["uring", "m"],
        extra_compile_args=FLAGS + X86_FLAGS,
        extra_link_args=["-Wl,-Bsymbolic,-z,nodelete"],
    )],
)
