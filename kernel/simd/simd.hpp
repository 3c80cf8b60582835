// The only code that knows the processor. Each instruction set gives the same few operations, in
// `simd`, and defines LODESTAR_SIMD, which marks the functions that may use them. Call those only
// if `can_vectorize()`. Each has a portable twin.
//
//   Block               32 bytes, with & and |; made by `load_block` or `repeat`
//   SmallTable          looks each byte up among 16 entries; one with its high bit set gives 0
//   AsciiTable          the same, among 128
//   nonzero_bits        a bit for each byte of a block that is not 0
//   lead_bits           a bit for each byte that begins a character of several bytes
//   Positions           `put` writes where the next eight bits are set, and may write eight values
//   find_among_eight    the first place of a value, or 32; the eight are aligned to 32 bytes
//   lowest_of_sixteen
//   Units               eight UTF-16 units; `put_utf8` may write 28 bytes
#pragma once

#if defined(__GNUC__) && defined(__x86_64__)
#include "avx2.hpp"
#elif defined(__GNUC__) && defined(__AARCH64EL__)
#include "neon.hpp"
#else
namespace lodestar {
inline bool can_vectorize() { return false; }
}  // namespace lodestar
#endif
