"""What the processor and the OpenMP runtime allow."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define FASTMINE_OPENMP 1
    #else
    #define FASTMINE_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    #ifdef __x86_64__
    #define CPU_HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define CPU_HAS(feature) 0
    #endif
    #define HAS_AVX2 (CPU_HAS("avx2") && CPU_HAS("fma") && CPU_HAS("bmi") && CPU_HAS("bmi2"))
    #define HAS_AVX512 (CPU_HAS("avx512bw") && CPU_HAS("avx512dq") && CPU_HAS("avx512vl"))
    """
    bint FASTMINE_OPENMP, HAS_AVX2, HAS_AVX512
    int omp_get_max_threads()

OPENMP = FASTMINE_OPENMP
LEVELS = ("baseline", "avx2", "avx512")[:1 + HAS_AVX2 + (HAS_AVX2 and HAS_AVX512)]


def max_threads():
    return omp_get_max_threads()
