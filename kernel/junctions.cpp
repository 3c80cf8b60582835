#include "junctions.hpp"

#include "simd/simd.hpp"

namespace lodestar {
namespace {

constexpr auto kLetters = [] {
    std::array<u8, 128> letters{};
    for (size_t at = 0; at < 26; ++at) letters['a' + at] = letters['A' + at] = 1;
    return letters;
}();

// What stands for a character in the table, and is had with no branch to guess: the bytes of the
// one that begins at a place, and the last two of the one that ends there.
u32 key_after(const char* at) {
    static constexpr u32 kMasks[16] = {0xFF, 0xFF, 0xFF, 0xFF, 0xFF,   0xFF,   0xFF,     0xFF,
                                       0,    0,    0,    0,    0xFFFF, 0xFFFF, 0xFFFFFF, kNone};
    return (load<u32>(at) & kMasks[u8(*at) >> 4]) * 0x9E3779B1u >> 13;
}
u32 key_before(const char* at) {
    const u32 last = u8(at[-1]);
    return last | u32{u8(at[-1 - std::ptrdiff_t(last >> 7)])} << 8;
}

// An ASCII letter nearly always joins a letter or a space mark before it, so it is not tested
// there, unless the run of letters is longer than any word. These list the places to test.
size_t list_portably(const char* text, u32 from, u32 to, u32* out) {
    size_t count = 0;
    for (u32 run = 0; from < to; ++from) {
        const u8 before = u8(text[from - 1]), own = u8(text[from]);
        const bool is_inner = own < 0x80 && kLetters[own] && (before >= 0x80 || kLetters[before]);
        out[count] = from;
        run = is_inner ? run + 1 : 0;
        count += (!is_inner || run > 32) && !utf8::continues(text[from]);
    }
    return count;
}

#ifdef LODESTAR_SIMD
LODESTAR_SIMD size_t list_with_vectors(const char* text, u32 from, u32 to, u32* out) {
    const simd::AsciiTable letters(kLetters);
    simd::Positions positions(from);
    u32* end = out;
    const u8 before = u8(text[from - 1]);
    for (u32 carry = before >= 0x80 || kLetters[before]; from < to;
         from += std::min(32u, to - from)) {
        const simd::Block bytes = simd::load_block(text + from);
        const u32 letter = simd::nonzero_bits(letters[bytes]);
        const u32 high = simd::nonzero_bits(bytes & simd::repeat(0x80));
        u32 places = (~high | simd::lead_bits(bytes)) & ~(letter & ((letter | high) << 1 | carry));
        if (letter == kNone) places = letter;
        carry = (letter | high) >> 31;
        if (to - from < 32) places &= (1u << (to - from)) - 1;
        for (int quarter = 0; quarter < 4; ++quarter, places >>= 8)
            end = positions.put(places & 255, end);
    }
    return size_t(end - out);
}
#endif

size_t list_places(const char* text, u32 from, u32 to, u32* out) {
#ifdef LODESTAR_SIMD
    if (can_vectorize()) return list_with_vectors(text, from, to, out);
#endif
    return list_portably(text, from, to, out);
}

}  // namespace

JunctionCutter::JunctionCutter(const Vocabulary& vocabulary, std::span<const Merge> merges,
                               const CodeMap<u32>* known)
    : known_(known) {
    for (const Merge& merge : merges) {
        const string_view left = vocabulary.token(merge.left);
        const string_view right = vocabulary.token(merge.right);
        if (left.empty() || right.empty()) continue;
        junctions_.add(key_before(left.data() + left.size()), key_after(right.data()));
    }
}

size_t JunctionCutter::scan(string_view text, u32 from, u32 to, u32* out) const {
    const size_t places = list_places(text.data(), from, to, out);
    // Verdicts are noted apart: a store whose place depends on a slow load holds up later loads.
    u8 parts[kWindow];
    for (size_t at = 0; at < places; ++at) {
        const char* const place = text.data() + out[at];
        parts[at] = !junctions_.joins(key_before(place), key_after(place));
    }
    for (size_t at = 0; known_ && at < places; ++at) {
        const char* const place = text.data() + out[at];
        parts[at] &=
            std::max((*known_)[utf8::before(place)], (*known_)[utf8::peek(place)]) != kNone;
    }
    size_t count = 0;
    for (size_t at = 0; at < places; ++at) {
        out[count] = out[at];
        count += parts[at];
    }
    return count;
}

}  // namespace lodestar
