"""Build each vector kernel for every instruction set of the target processor that changes it."""

import copy
import os
import platform
import re
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("ckmeans/_kernels")
SOURCES = sorted(KERNELS.glob("*/*.pyx"))
HEADERS = KERNELS / "runtime"
CHECKED = bool(os.environ.get("CKMEANS_CHECKED"))  # For .ci/sanitize.

PLATFORM = TARGET = sysconfig.get_platform()
if PLATFORM.startswith("macosx"):
    # A universal Python would compile each instruction set for both kinds of processor.
    TARGET = os.environ["ARCHFLAGS"] = os.environ.get("ARCHFLAGS") or f"-arch {platform.machine()}"
    if "arm64" in TARGET and "x86_64" in TARGET:
        raise SystemExit("ckmeans has no universal build: name one architecture in ARCHFLAGS")

# Without contraction, float64 distances have the same bits on every instruction set.
COMMON = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
COMMON += ["-fno-strict-aliasing", *(["-Og", "-g1"] if CHECKED else ["-O3", "-g0"])]
AVX2 = ["-mavx2", "-mfma", "-mpopcnt"]
AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vnni"))]
AVX512 += ["-mprefer-vector-width=512"]
AVX2 += ["-falign-loops=32"]  # Where a loop of products happens to lie can cost Zen 3 5%.
if PLATFORM.startswith("win") and os.name == "nt":  # MSVC; simd.h turns contraction off.
    COMMON, AVX2, AVX512 = ["/O2", "/fp:precise"], ["/arch:AVX2"], ["/arch:AVX512"]

if "aarch64" in TARGET or "arm64" in TARGET:
    INSTRUCTION_SETS = {"neon": [], "neon_dot": ["-march=armv8.2-a+dotprod"]}
else:
    INSTRUCTION_SETS = {"baseline": [], "avx2": AVX2, "avx2_vnni": [*AVX2, "-DUSE_AVX_VNNI"]}
    INSTRUCTION_SETS["avx512"] = AVX512
if only := os.environ.get("CKMEANS_BUILD_ONLY"):  # For .ci/thread-sanitize.
    INSTRUCTION_SETS = {only: INSTRUCTION_SETS[only]}
# A set such as avx2_vnni changes only these names of simd.h. Other modules load from avx2.
CHANGES = {"avx2_vnni": r"(?i)dot_(8|16)", "neon_dot": r"(?i)dot_8"}


class BuildApart(build_ext):
    """Give each extension its own object folder, since several share one C file."""

    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, ext):
        builder = copy.copy(self)  # Extensions are built on several threads.
        builder.build_temp = os.path.join(self.build_temp, ext.name)
        build_ext.build_extension(builder, ext)

    def copy_extensions_to_source(self):
        for extension in self.extensions:
            Path(*extension.name.split(".")).parent.mkdir(exist_ok=True)
        super().copy_extensions_to_source()


def is_built_once(source):
    """The runtime has no vector code, and other modules link by name to one that has a .pxd."""
    return source.parent == HEADERS or source.with_suffix(".pxd").exists()


def extensions():
    translated = cythonize(
        [Extension(".".join(path.with_suffix("").parts), [str(path)]) for path in SOURCES],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    )
    for source, module in zip(SOURCES, translated, strict=True):
        package, _, stem = module.name.rpartition(".")
        code = Path(module.sources[0]).read_text("utf-8")
        variants = {
            f"{package}.{name}.{stem}": flags
            for name, flags in INSTRUCTION_SETS.items()
            if name not in CHANGES or re.search(CHANGES[name], code)
        }
        for name, flags in ({module.name: []} if is_built_once(source) else variants).items():
            yield Extension(
                name,
                module.sources,
                depends=[str(HEADERS / "simd.h")],
                include_dirs=[str(HEADERS), numpy.get_include()],
                define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_22_API_VERSION")],
                extra_compile_args=COMMON + flags,
            )


setup(ext_modules=list(extensions()), cmdclass={"build_ext": BuildApart})
