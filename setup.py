"""Build the Cython kernels.

Three environment variables change the build:

    FASTMINE_OPENMP=0        build serial kernels, as a compiler without OpenMP does
    FASTMINE_BOUNDSCHECK=1   check every memoryview index
    FASTMINE_SANITIZE=1      add AddressSanitizer and UBSan to those checks, for `make sanitize`
"""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

SANITIZE = os.environ.get("FASTMINE_SANITIZE") == "1"
BOUNDSCHECK = SANITIZE or os.environ.get("FASTMINE_BOUNDSCHECK") == "1"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": BOUNDSCHECK,
    "initializedcheck": BOUNDSCHECK,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "show_performance_hints": not BOUNDSCHECK,
}
# No contraction: a fused multiply-add rounds differently, and a model must not depend on the CPU.
ARITHMETIC = ["-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
# Python's own flags make integers wrap, and from 3.12 pointers too, which hinders vectorising.
ARITHMETIC += ["-fno-wrapv", "-fstrict-overflow"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
FLAGS = ["-O2", "-g1", *SANITIZERS] if SANITIZE else ["-O3", "-g0"]
# Two warnings come from Cython's own code. It writes converters for structs that nothing calls, and
# when a parallel loop raises, it copies a line number that is only set under this macro.
QUIET = ["-Wno-unused-function", "-DCYTHON_CLINE_IN_TRACEBACK_RUNTIME=1"]
# clang unrolls a loop over 32 lanes before it can vectorise it, and gives up on one that touches
# many arrays. With these, its maps take a quarter of the time.
LLVM = ["-mllvm", "-unroll-full-max-count=16", "-mllvm", "-runtime-memory-check-threshold=64"]
LLVM += ["-Qunused-arguments"]  # -fno-wrapv has done the work of -fstrict-overflow
# gcc fuses two rounds of a loop over lanes, and then fails to vectorise it.
GCC = ["-fno-loop-unroll-and-jam"]
# A forest's descent takes a quarter longer if its short loop happens to straddle two cache lines.
OWN_FLAGS = {"fastmine._core.forest.predictor": ["-falign-loops=64"]}
CORE = "fastmine/_core"
N_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# Cython's memoryview code, which is most of a small kernel, is compiled once into this module.
RUNTIME = "fastmine._core.runtime"
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"

# These sources are built once for each level, as knn_avx2 and so on; dispatch.py picks one. Their
# arithmetic is approximate by design, so it may contract. ROWS_IN_FLIGHT rows of 32 float32 sums
# take half to three quarters of a level's vector registers.
VECTORISED = {"fsm.adam", "fsm.density", "kalman", "knn", "mds.pairwise", "stress"}
VECTORISED |= {"boosting.booster", "boosting.predictor"}
# These are built for each level too, but must give the same result at each, and do not contract.
EXACT = {"beam.climber", "forest.builder", "tree.shapley"}
VECTORISED |= EXACT
LEVELS = {"baseline": ["-DROWS_IN_FLIGHT=1"]}
if platform.machine().lower() in ("x86_64", "amd64"):
    AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
    AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
    LEVELS["avx2"] = [*AVX2, "-DROWS_IN_FLIGHT=3"]
    LEVELS["avx512"] = [*AVX512, "-mprefer-vector-width=512", "-DROWS_IN_FLIGHT=8"]


class BuildKernels(build_ext):
    """Compiles on all cores, with the flags that the compiler at hand supports."""

    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or N_CORES

    def run(self):
        # An editable install builds in a temporary folder, and so would compile everything again.
        # It shares the folder of `build_ext --inplace` instead.
        given = self.build_lib
        if self.editable_mode:
            self.build_lib = f"build/lib.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"
        super().run()
        self.build_lib = given

    def build_extensions(self):
        compile_flags, link_flags = self.openmp_flags()
        is_clang = b"clang" in subprocess.check_output([*self.compiler.compiler, "--version"])
        if is_clang and self.builds("int main(void) { return 0; }\n", LLVM, []):
            compile_flags += LLVM
        elif not is_clang:
            compile_flags += GCC
        for extension in self.extensions:
            extension.extra_compile_args[:0] = FLAGS + ARITHMETIC + QUIET + compile_flags
            extension.extra_link_args = FLAGS + link_flags
        super().build_extensions()

    def openmp_flags(self):
        """The compiler's and the linker's flags for OpenMP, if a small program builds with them."""
        flags = ["-fopenmp"], ["-fopenmp"]
        if sys.platform == "darwin":
            flags = ["-Xpreprocessor", "-fopenmp"], ["-lomp"]
        if os.environ.get("FASTMINE_OPENMP") != "0" and self.builds(OPENMP_PROBE, *flags):
            return flags
        self.warn("building without OpenMP: fastmine will use one thread")
        return [], []

    def builds(self, program, compile_flags, link_flags):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(program)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=compile_flags)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=link_flags)
            except (CompileError, LinkError):
                return False
        return True


def translated(extensions, level=None):
    """The extensions with their sources translated to C, for one level of vector instructions."""
    suffix, flags = (f"_{level}", LEVELS[level]) if level else ("", [])
    extensions = cythonize(
        extensions,
        build_dir=f"build/{'checked' if BOUNDSCHECK else 'fast'}{suffix}",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=RUNTIME,
        nthreads=N_CORES,
        quiet=True,
    )
    for extension in extensions:  # only now, since Cython would pool the flags of one source
        name = extension.name.removeprefix("fastmine._core.").removesuffix(suffix)
        contracts = ["-ffp-contract=fast"] * (name in VECTORISED - EXACT)
        extension.extra_compile_args = flags + contracts + OWN_FLAGS.get(extension.name, [])
    return extensions


def kernels(names, suffix=""):
    return [
        Extension(f"fastmine._core.{name}{suffix}", [f"{CORE}/{name.replace('.', '/')}.pyx"])
        for name in sorted(names)
    ]


def all_extensions():
    """Every kernel, the largest first, so that no core is left with a long one at the end."""
    sources = (source.relative_to(CORE).with_suffix("") for source in Path(CORE).rglob("*.pyx"))
    plain = {".".join(source.parts) for source in sources} - VECTORISED
    extensions = translated([Extension(RUNTIME, [f"{CORE}/runtime.c"]), *kernels(plain)])
    for level in LEVELS:
        extensions += translated(kernels(VECTORISED, f"_{level}"), level)
    return sorted(extensions, key=lambda extension: -os.path.getsize(extension.sources[0]))


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(cmdclass={"build_ext": BuildKernels}, ext_modules=all_extensions())
