// The only code that knows the processor. Each instruction set gives the same few operations, in
// `simd`, and defines LODESTAR_SIMD, which marks the functions that may use them. Call those only
// if `can_vectorize()`. Each has a portable twin.
//
//   Block               32 bytes, with &, | and ^; made by `load_block` or `repeat`
//   SmallTable          looks each byte up among 16 entries; one with its high bit set gives 0
//   AsciiTable          the same, among 128
//   nonzero_bits        a bit for each byte of a block that is not 0
//   lead_bits           a bit for each byte that begins a character of several bytes
//   Positions           `put` writes where the next eight bits are set, and may write eight values
//   find_among_eight    the first place of a value, or 32; the eight are aligned to 32 bytes
//   lowest_of_sixteen
//   Units               eight UTF-16 units; `put_utf8` may write 28 bytes
//
// AVX-512 adds operations on 64 bytes, in `wide`, and LODESTAR_WIDE, for use if `can_widen()`.
#pragma once

#if defined(__GNUC__) && defined(__x86_64__)
#include "avx512.hpp"
#elif defined(__GNUC__) && defined(__AARCH64EL__)
#include "neon.hpp"
#endif

namespace lodestar {

enum class Instructions { Portable, Vector, Wide };

inline Instructions best_instructions() {
#if defined(LODESTAR_WIDE)
    __builtin_cpu_init();
    if (!simd::is_supported()) return Instructions::Portable;
    return wide::is_supported() ? Instructions::Wide : Instructions::Vector;
#elif defined(LODESTAR_SIMD)
    return Instructions::Vector;
#else
    return Instructions::Portable;
#endif
}

// Tests lower it, to reach every path on one processor. No table depends on it.
inline Instructions instructions_in_use = best_instructions();

inline bool can_vectorize() { return instructions_in_use >= Instructions::Vector; }
inline bool can_widen() { return instructions_in_use == Instructions::Wide; }

}  // namespace lodestar
