"""Compiles every Cython module against the stable ABI, so one wheel serves Python 3.11 and up.

FASTTREE_BUILD names one of the `BUILDS` below; docs/contributing/building.md says what each is for.
"""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# No fast-math and no fused multiply-add: ties depend on arithmetic that every CPU rounds alike.
if sys.platform == "win32":
    ROUNDING = ["/fp:precise"]
    BUILDS = {"release": ["/O2"], "quick": ["/Od"]}
else:
    ROUNDING = ["-ffp-contract=off", "-fno-math-errno"]
    BUILDS = {
        "release": ["-O3", "-funroll-loops", "-g0"],
        "quick": ["-O0", "-g0"],
        "sanitize": [
            *("-O1", "-g1", "-fno-omit-frame-pointer"),
            "-fsanitize=address,undefined,float-cast-overflow",
            "-fsanitize-recover=address",
            "-fno-wrapv",  # Python's own flags excuse signed overflow, but MSVC would not
        ],
    }

BUILD = os.environ.get("FASTTREE_BUILD", "release")
if BUILD not in BUILDS:
    raise SystemExit(f"FASTTREE_BUILD is {BUILD!r}. Choose one of {', '.join(BUILDS)}, or leave it unset.")
FOLDER = "build" if BUILD == "release" else f"build/{BUILD}"  # or one would reuse another's objects

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": BUILD == "sanitize",
    "initializedcheck": BUILD == "sanitize",
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "show_performance_hints": BUILD != "sanitize",  # they advise against the checks
}


# Cython generates this module. It holds the run-time support, chiefly for memoryviews, that the others share.
RUNTIME = "fasttree._core.cython_runtime"
N_JOBS = min(os.cpu_count() or 1, 32)  # On Windows, a pool of more than 61 processes is an error.


class TranslateThenCompile(build_ext):
    """Runs Cython only for a build, so that reading the metadata or making an sdist is quick."""

    def run(self):
        translated = cythonize(
            self.extensions,
            build_dir=f"{FOLDER}/cython",
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=RUNTIME,
            nthreads=N_JOBS,
        )
        sources = {extension.name: extension.sources for extension in translated}
        for extension in self.extensions:
            extension.sources = sources[extension.name]
        super().run()


def make_extension(name, sources):
    return Extension(
        name,
        sources,
        include_dirs=["fasttree"],
        depends=sorted(header.as_posix() for header in Path("fasttree").rglob("*.h")),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=BUILDS[BUILD] + ROUNDING,
    )


if __name__ == "__main__":  # Cython's worker processes import this file again, unless they are forked.
    modules = [
        make_extension(".".join(source.with_suffix("").parts), [source.as_posix()])
        for source in sorted(Path("fasttree").rglob("*.pyx"))
    ]
    setup(
        ext_modules=[make_extension(RUNTIME, []), *modules],
        cmdclass={"build_ext": TranslateThenCompile},
        options={
            "bdist_wheel": {"py_limited_api": "cp311"},
            "build": {"build_base": FOLDER},
            "build_ext": {"parallel": N_JOBS},
        },
    )
