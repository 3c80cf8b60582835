// Vector instructions, chosen at run time. Every function that uses them has a portable twin.
#pragma once

#if defined(__GNUC__) && defined(__x86_64__)
#define LODESTAR_AVX2 __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))
#include <immintrin.h>
#endif

namespace lodestar {

inline bool can_vectorize() {
#ifdef LODESTAR_AVX2
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

}  // namespace lodestar
