#include "source.hpp"

#include <array>

#include "cpu.hpp"

namespace lodestar {
namespace {

constexpr size_t kBlock = 16;

void check_size(size_t bytes) {
    if (bytes > size_t{1} << 31)
        throw std::invalid_argument("one text may have at most 2 GiB of UTF-8; divide it");
}

// Written so that compilers use vector instructions.
template <class Unit>
bool copy_ascii(const Unit* __restrict from, char* __restrict to) {
    constexpr u64 kHigh = ~(~u64{0} / Unit(-1) * 0x7F);
    u64 all = 0;
    for (size_t at = 0; at < kBlock; at += 8 / sizeof(Unit)) all |= load<u64>(from + at);
    if (all & kHigh) return false;
    for (size_t at = 0; at < kBlock; ++at) to[at] = char(from[at]);
    return true;
}

template <class Unit>
char* transcode(const Unit* at, const Unit* end, char* to) {
    while (at < end) {
        const Unit* const stop = at + std::min(kBlock, size_t(end - at));
        if (stop == at + kBlock && copy_ascii(at, to)) {
            at = stop;
            to += kBlock;
            continue;
        }
        for (; at < stop; ++at) {
            if (u32{*at} >> 11 == 0x1B) [[unlikely]]
                throw UnpairedSurrogate();
            to = utf8::put(*at, to);
        }
    }
    return to;
}

#ifdef LODESTAR_AVX2
// Gathers the bytes of four characters, each in a lane of four. The index has a bit for each
// character of two bytes or more, and above those a bit for each of three.
constexpr auto kGather = [] {
    std::array<std::array<u8, 16>, 256> table{};
    for (size_t index = 0; index < 256; ++index)
        for (size_t lane = 0, size = 0; lane < 4; ++lane)
            for (size_t byte = 0; byte <= (index >> lane & 1) + (index >> (lane + 4) & 1); ++byte)
                table[index][size++] = u8(4 * lane + byte);
    return table;
}();

LODESTAR_AVX2 __m256i all(int value) { return _mm256_set1_epi32(value); }

LODESTAR_AVX2 char* put_eight(const u16* units, char* to) {
    const __m256i code =
        _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(units)));
    if (_mm256_movemask_epi8(_mm256_cmpeq_epi32(code & all(0xF800), all(0xD800))))
        throw UnpairedSurrogate();
    const __m256i three = all(0x8080E0) | _mm256_srli_epi32(code, 12) |
                          (_mm256_slli_epi32(code, 2) & all(0x3F00)) |
                          (_mm256_slli_epi32(code, 16) & all(0x3F0000));
    const __m256i two = _mm256_srli_epi32(three, 8) | all(0x40);
    const __m256i is_two = _mm256_cmpgt_epi32(code, all(0x7F)),
                  is_three = _mm256_cmpgt_epi32(code, all(0x7FF));
    const __m256i lanes =
        _mm256_blendv_epi8(_mm256_blendv_epi8(code, two, is_two), three, is_three);
    const u32 twos = u32(_mm256_movemask_ps(_mm256_castsi256_ps(is_two))),
              threes = u32(_mm256_movemask_ps(_mm256_castsi256_ps(is_three)));
    const u32 low = (twos & 15) | (threes & 15) << 4, high = twos >> 4 | (threes & 0xF0);
    const __m256i packed = _mm256_shuffle_epi8(
        lanes, _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(&kGather[high]),
                                   reinterpret_cast<const __m128i*>(&kGather[low])));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_castsi256_si128(packed));
    to += 4 + std::popcount(low);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_extracti128_si256(packed, 1));
    return to + 4 + std::popcount(high);
}

LODESTAR_AVX2 char* transcode_with_avx2(const u16* at, const u16* end, char* to) {
    for (; size_t(end - at) >= kBlock; at += kBlock)
        to = copy_ascii(at, to) ? to + kBlock : put_eight(at + 8, put_eight(at, to));
    return transcode(at, end, to);
}
#endif

template <class Unit>
char* write(const Source& source, char* to, [[maybe_unused]] bool vectorized) {
    const Unit* const units = static_cast<const Unit*>(source.data);
#ifdef LODESTAR_AVX2
    if constexpr (sizeof(Unit) == 2)
        if (vectorized) return transcode_with_avx2(units, units + source.length, to);
#endif
    return transcode(units, units + source.length, to);
}

template <class Unit>
bool has_surrogate(const Source& source) {
    Unit found = 0;
    for (const Unit unit : std::span(static_cast<const Unit*>(source.data), source.length))
        found |= unit >> 11 == 0x1B;
    return found;
}

}  // namespace

void Source::check() const {
    check_size(length);
    if (width == 2 ? has_surrogate<u16>(*this) : width == 4 && has_surrogate<u32>(*this))
        throw UnpairedSurrogate();
}

string_view Source::read(Bytes& out, bool vectorized) const {
    check_size(length);
    out.clear();
    char* const to = out.room(length * size_t(std::min(width + 1, 4)));
    if (width == 0) out.append(static_cast<const char*>(data), length);
    if (width == 1) out.end_at(write<u8>(*this, to, vectorized));
    if (width == 2) out.end_at(write<u16>(*this, to, vectorized));
    if (width == 4) out.end_at(write<u32>(*this, to, vectorized));
    check_size(out.size());
    return view(out);
}

}  // namespace lodestar
