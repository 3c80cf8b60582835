#include "char_finder.hpp"

#include "simd/simd.hpp"

namespace lodestar {
namespace {

bool is_wanted(const Plane& wanted, const char* at) {
    const u32 code = utf8::peek(at);
    return code >= Plane::kSize || wanted[code];
}

u64 find_portably(const Plane& wanted, const char* text, size_t size) {
    u64 found = 0;
    for (size_t at = 0; at < size; ++at)
        if (!utf8::continues(text[at])) found |= u64{is_wanted(wanted, text + at)} << at;
    return found;
}

#ifdef LODESTAR_SIMD
LODESTAR_SIMD u64 find_with_vectors(const Plane& wanted, const char* text, size_t size) {
    const simd::AsciiTable ascii(load<std::array<u8, 128>>(wanted.data()));
    u64 found = 0, leads = 0;
    for (size_t at = 0; at < 64; at += 32) {
        const simd::Block bytes = simd::load_block(text + at);
        found |= u64{simd::nonzero_bits(ascii[bytes])} << at;
        leads |= u64{simd::lead_bits(bytes)} << at;
    }
    const u64 within = ~u64{0} >> (64 - size);
    for (leads &= within; leads; leads &= leads - 1) {
        const int at = std::countr_zero(leads);
        found |= u64{is_wanted(wanted, text + at)} << at;
    }
    return found & within;
}

LODESTAR_SIMD void flip_with_vectors(const std::array<u8, 128>& flips, const char* from, char* to) {
    const simd::AsciiTable table(flips);
    for (size_t at = 0; at < 64; at += 32) {
        const simd::Block bytes = simd::load_block(from + at);
        simd::store_block(to + at, bytes ^ table[bytes]);
    }
}
#endif

#ifdef LODESTAR_WIDE
LODESTAR_WIDE u64 find_widely(const Plane& wanted, const char* text, size_t size) {
    const wide::Labeller label(wanted.data(), 1, 0);
    return wide::nonzero_bits(label(text, size)) & ~u64{0} >> (64 - size);
}

LODESTAR_WIDE void flip_widely(const std::array<u8, 128>& flips, const char* from, char* to) {
    const wide::Block bytes = wide::load_block(from);
    wide::store_block(to, bytes ^ wide::AsciiTable(flips.data())[bytes]);
}
#endif

}  // namespace

void flip_ascii(const std::array<u8, 128>& flips, const char* from, char* to) {
#ifdef LODESTAR_WIDE
    if (can_widen()) return flip_widely(flips, from, to);
#endif
#ifdef LODESTAR_SIMD
    if (can_vectorize()) return flip_with_vectors(flips, from, to);
#endif
    for (size_t at = 0; at < CharFinder::kBlock; ++at)
        to[at] = char(from[at] ^ (u8(from[at]) < 0x80 ? flips[u8(from[at])] : 0));
}

u64 CharFinder::in_block(const char* at, size_t size) const {
#ifdef LODESTAR_WIDE
    if (can_widen()) return find_widely(wanted_, at, size);
#endif
#ifdef LODESTAR_SIMD
    if (can_vectorize()) return find_with_vectors(wanted_, at, size);
#endif
    return find_portably(wanted_, at, size);
}

}  // namespace lodestar
