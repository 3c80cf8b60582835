// The operations of simd.hpp on x86-64, where only some processors have them.
#pragma once

#include <immintrin.h>

#include <bit>

#include "tables.hpp"

#define LODESTAR_SIMD __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))

namespace lodestar::simd {

inline bool is_supported() {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

using Block = __m256i;

LODESTAR_SIMD inline Block load_block(const void* from) {
    return _mm256_loadu_si256(static_cast<const Block*>(from));
}
LODESTAR_SIMD inline void store_block(void* to, Block block) {
    _mm256_storeu_si256(static_cast<Block*>(to), block);
}
LODESTAR_SIMD inline Block repeat(u8 byte) { return _mm256_set1_epi8(char(byte)); }

LODESTAR_SIMD inline u32 nonzero_bits(Block bytes) {
    return ~u32(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256())));
}
LODESTAR_SIMD inline u32 lead_bits(Block bytes) {
    return u32(_mm256_movemask_epi8(bytes & _mm256_add_epi8(bytes, bytes)));
}

LODESTAR_SIMD inline Block load_twice(const u8* sixteen) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(sixteen)));
}

class SmallTable {
public:
    LODESTAR_SIMD explicit SmallTable(const std::array<u8, 16>& entries)
        : entries_(load_twice(entries.data())) {}
    LODESTAR_SIMD Block operator[](Block bytes) const {
        return _mm256_shuffle_epi8(entries_, bytes);
    }

private:
    Block entries_;
};

// A shuffle looks up 16 entries, and gives 0 for an index with its high bit set. Row r, XORed with
// row r - 1, is looked up at byte - 16r: all rows up to the byte's own answer, and cancel out but
// for that one.
class AsciiTable {
public:
    LODESTAR_SIMD explicit AsciiTable(const std::array<u8, 128>& entries) {
        for (int row = 0; row < 8; ++row) {
            rows_[row] = load_twice(&entries[size_t(16 * row)]);
            if (row) rows_[row] ^= load_twice(&entries[size_t(16 * row - 16)]);
        }
    }
    LODESTAR_SIMD Block operator[](Block bytes) const {
        Block found = _mm256_setzero_si256();
        for (const Block row : rows_) {
            found = _mm256_xor_si256(found, _mm256_shuffle_epi8(row, bytes));
            bytes = _mm256_subs_epi8(bytes, repeat(16));
        }
        return found;
    }

private:
    Block rows_[8];
};

class Positions {
public:
    LODESTAR_SIMD explicit Positions(u32 first) : next_(_mm256_set1_epi32(int(first))) {}
    LODESTAR_SIMD u32* put(u32 eight_bits, u32* to) {
        const auto* packed = reinterpret_cast<const __m128i*>(&kBitPositions[eight_bits]);
        store_block(to, _mm256_add_epi32(next_, _mm256_cvtepu8_epi32(_mm_loadl_epi64(packed))));
        next_ = _mm256_add_epi32(next_, _mm256_set1_epi32(8));
        return to + std::popcount(eight_bits);
    }

private:
    __m256i next_;
};

LODESTAR_SIMD inline u32 lane_bits(__m256i lanes) {
    return u32(_mm256_movemask_ps(_mm256_castsi256_ps(lanes)));
}

LODESTAR_SIMD inline u32 find_among_eight(const u32* values, u32 wanted) {
    const __m256i eight = _mm256_load_si256(reinterpret_cast<const __m256i*>(values));
    return _tzcnt_u32(lane_bits(_mm256_cmpeq_epi32(eight, _mm256_set1_epi32(int(wanted)))));
}

LODESTAR_SIMD inline u32 lowest_of_sixteen(const u32* values) {
    const __m256i eight = _mm256_min_epu32(load_block(values), load_block(values + 8));
    __m128i best = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    best = _mm_min_epu32(best, _mm_shuffle_epi32(best, 0x4E));
    return u32(_mm_cvtsi128_si32(_mm_min_epu32(best, _mm_shuffle_epi32(best, 0xB1))));
}

class Units {
public:
    LODESTAR_SIMD explicit Units(const u16* eight)
        : code_(_mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(eight)))) {}

    LODESTAR_SIMD bool has_surrogate() const {
        return _mm256_movemask_epi8(_mm256_cmpeq_epi32(code_ & all(0xF800), all(0xD800)));
    }

    LODESTAR_SIMD char* put_utf8(char* to) const {
        const __m256i three = all(0x8080E0) | _mm256_srli_epi32(code_, 12) |
                              (_mm256_slli_epi32(code_, 2) & all(0x3F00)) |
                              (_mm256_slli_epi32(code_, 16) & all(0x3F0000));
        const __m256i two = _mm256_srli_epi32(three, 8) | all(0x40);
        const __m256i is_two = _mm256_cmpgt_epi32(code_, all(0x7F)),
                      is_three = _mm256_cmpgt_epi32(code_, all(0x7FF));
        const __m256i lanes =
            _mm256_blendv_epi8(_mm256_blendv_epi8(code_, two, is_two), three, is_three);
        const u32 twos = lane_bits(is_two), threes = lane_bits(is_three);
        const u32 low = (twos & 15) | (threes & 15) << 4, high = twos >> 4 | (threes & 0xF0);
        const __m256i packed = _mm256_shuffle_epi8(
            lanes, _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(&kGather[high]),
                                       reinterpret_cast<const __m128i*>(&kGather[low])));
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_castsi256_si128(packed));
        to += 4 + std::popcount(low);
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_extracti128_si256(packed, 1));
        return to + 4 + std::popcount(high);
    }

private:
    LODESTAR_SIMD static __m256i all(int value) { return _mm256_set1_epi32(value); }

    __m256i code_;
};

}  // namespace lodestar::simd
