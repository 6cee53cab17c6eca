"""What the OpenMP runtime allows."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define FASTMINE_OPENMP 1
    #else
    #define FASTMINE_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    """
    bint FASTMINE_OPENMP
    int omp_get_max_threads()

ENABLED = FASTMINE_OPENMP


def max_threads():
    return omp_get_max_threads()
