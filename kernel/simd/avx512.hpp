// The wide operations of simd.hpp, for x86-64 processors with AVX-512 and its VBMI2.
#pragma once

#include "avx2.hpp"

#define LODESTAR_WIDE                                                           \
    __attribute__((                                                             \
        target("avx2,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl," \
               "avx512vbmi,avx512vbmi2")))

// GCC 12 takes the undefined vectors inside its own intrinsics for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace lodestar::wide {

inline bool is_supported() {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512vbmi2");
}

using Block = __m512i;

LODESTAR_WIDE inline Block load_block(const void* from) { return _mm512_loadu_si512(from); }
LODESTAR_WIDE inline void store_block(void* to, Block block) { _mm512_storeu_si512(to, block); }
LODESTAR_WIDE inline Block repeat(u8 byte) { return _mm512_set1_epi8(char(byte)); }
LODESTAR_WIDE inline u64 nonzero_bits(Block bytes) { return _mm512_test_epi8_mask(bytes, bytes); }

// Each byte of `bytes`, or where that has its high bit set, the byte of `others`.
LODESTAR_WIDE inline Block or_if_high(Block bytes, Block others) {
    return _mm512_mask_mov_epi8(bytes, _mm512_movepi8_mask(bytes), others);
}

LODESTAR_WIDE inline __m128i load_row(const void* from) {
    return _mm_loadu_si128(static_cast<const __m128i*>(from));
}

// The numbers from 0 to 63.
LODESTAR_WIDE inline Block counting() {
    static constexpr auto kNumbers = [] {
        std::array<u8, 64> numbers{};
        for (u8 at = 0; at < 64; ++at) numbers[at] = at;
        return numbers;
    }();
    return load_block(kNumbers.data());
}

class SmallTable {
public:
    LODESTAR_WIDE explicit SmallTable(const std::array<u8, 16>& entries)
        : entries_(_mm512_broadcast_i32x4(load_row(entries.data()))) {}
    LODESTAR_WIDE Block operator[](Block bytes) const {
        return _mm512_shuffle_epi8(entries_, bytes);
    }

private:
    Block entries_;
};

class AsciiTable {
public:
    LODESTAR_WIDE explicit AsciiTable(const u8* entries)
        : low_(load_block(entries)), high_(load_block(entries + 64)) {}
    LODESTAR_WIDE Block operator[](Block bytes) const {
        return _mm512_maskz_permutex2var_epi8(~_mm512_movepi8_mask(bytes), low_, bytes, high_);
    }

private:
    Block low_, high_;
};

// Writes where the bits are set, counting from `first`, and may write 64 values.
LODESTAR_WIDE inline u32* put_positions(u64 bits, u32 first, u32* to) {
    Block packed = _mm512_maskz_compress_epi8(bits, counting());
    const Block base = _mm512_set1_epi32(int(first));
    const int count = std::popcount(bits);
    for (int done = 0; done < 32 || done < count; done += 16) {
        const Block sixteen = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed));
        store_block(to + done, _mm512_add_epi32(base, sixteen));
        packed = _mm512_alignr_epi32(packed, packed, 4);
    }
    return to + count;
}

// Labels the characters that begin in the first `size` of 64 bytes, from a table for the first
// plane, of which three bytes past the end are read.
class Labeller {
public:
    // A character of a later plane gets `beyond`, and a byte that continues one gets `inside`.
    LODESTAR_WIDE Labeller(const u8* plane, u8 beyond, u8 inside)
        : ascii_(plane), beyond_(repeat(beyond)), inside_(repeat(inside)), plane_(plane) {}

    LODESTAR_WIDE Block operator()(const char* text, size_t size) const {
        const Block bytes = load_block(text);
        const u64 high = _mm512_movepi8_mask(bytes);
        const Block ascii = ascii_[bytes];
        if (!high) return ascii;

        const u64 leads = _bzhi_u64(_mm512_cmpge_epu8_mask(bytes, repeat(0xC0)), u32(size));
        const Block first = bytes_at(leads, text), low_six = _mm512_set1_epi16(0x3F);
        const Block of_two = _mm512_slli_epi16(first & _mm512_set1_epi16(0x1F), 6) |
                             (bytes_at(leads, text + 1) & low_six);
        const Block of_three = _mm512_slli_epi16(of_two, 6) | (bytes_at(leads, text + 2) & low_six);
        const Block codes = _mm512_mask_mov_epi16(
            of_two, _mm512_cmpge_epu16_mask(first, _mm512_set1_epi16(0xE0)), of_three);
        Block found = _mm512_zextsi128_si512(look_up(_mm512_castsi512_si256(codes)));
        if (std::popcount(leads) > 16)
            found = _mm512_inserti32x4(found, look_up(_mm512_extracti64x4_epi64(codes, 1)), 1);
        const Block labels =
            _mm512_mask_expand_epi8(_mm512_mask_mov_epi8(ascii, high, inside_), leads, found);
        return _mm512_mask_mov_epi8(labels, _mm512_mask_cmpge_epu8_mask(leads, bytes, repeat(0xF0)),
                                    beyond_);
    }

private:
    // The chosen bytes, of which there are at most 32, in 16 bits each.
    LODESTAR_WIDE static Block bytes_at(u64 chosen, const char* text) {
        const Block packed =
            _mm512_maskz_compress_epi8(chosen, _mm512_maskz_loadu_epi8(chosen, text));
        return _mm512_cvtepu8_epi16(_mm512_castsi512_si256(packed));
    }
    LODESTAR_WIDE __m128i look_up(__m256i codes) const {
        return _mm512_cvtepi32_epi8(
            _mm512_i32gather_epi32(_mm512_cvtepu16_epi32(codes), plane_, 1));
    }

    AsciiTable ascii_;
    Block beyond_, inside_;
    const u8* plane_;
};

// The rest treats a block as four rows of 16 bytes.

// Up to eight slices of a text, as rows padded with FF. One of over 15 bytes is all FF.
class PaddedSlices {
public:
    LODESTAR_WIDE PaddedSlices(const char* text, const u32* begins, const u32* ends, size_t count) {
        const u8 used = u8(_bzhi_u32(0xFF, u32(count)));
        const __m256i starts = _mm256_maskz_loadu_epi32(used, begins);
        const __m256i sizes = _mm256_sub_epi32(_mm256_maskz_loadu_epi32(used, ends), starts);
        const Block kept = _mm512_zextsi256_si512(
            _mm256_maskz_mov_epi32(_mm256_cmplt_epu32_mask(sizes, _mm256_set1_epi32(16)), sizes));
        u32 copied[8];
        if (count < 8) simd::store_block(copied, starts), begins = copied;
        const Block row_starts = _mm512_srli_epi16(counting() & repeat(0x30), 2);
        for (size_t half = 0; half < 2; ++half, begins += 4) {
            Block four = _mm512_castsi128_si512(load_row(text + begins[0]));
            four = _mm512_inserti32x4(four, load_row(text + begins[1]), 1);
            four = _mm512_inserti32x4(four, load_row(text + begins[2]), 2);
            four = _mm512_inserti32x4(four, load_row(text + begins[3]), 3);
            const Block size = _mm512_permutexvar_epi8(row_starts | repeat(u8(16 * half)), kept);
            const u64 past_end = _mm512_cmpge_epu8_mask(counting() & repeat(15), size);
            rows_[half] = _mm512_mask_mov_epi8(four, past_end, repeat(0xFF));
        }
    }

    LODESTAR_WIDE void store(void* to) const {
        store_block(to, rows_[0]);
        store_block(static_cast<char*>(to) + 64, rows_[1]);
    }

    // For each row, the sum of its two words, multiplied and shifted right.
    LODESTAR_WIDE void store_hashes(u64 multiplier, u32 shift, u64* to) const {
        const Block even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
        const Block sums = _mm512_add_epi64(
            _mm512_permutex2var_epi64(rows_[0], even, rows_[1]),
            _mm512_permutex2var_epi64(rows_[0], even | _mm512_set1_epi64(1), rows_[1]));
        const Block products =
            _mm512_mullo_epi64(sums, _mm512_set1_epi64(std::int64_t(multiplier)));
        store_block(to, _mm512_srli_epi64(products, shift));
    }

private:
    Block rows_[2];
};

// Four entries, each a row of key and a row of values.
class Entries {
public:
    LODESTAR_WIDE Entries(const void* a, const void* b, const void* c, const void* d)
        : first_(pair(a, b)), second_(pair(c, d)) {}

    LODESTAR_WIDE Block values() const { return _mm512_shuffle_i64x2(first_, second_, 0xDD); }
    // Two bits for each key, which are 0 if it is the row of `keys`.
    LODESTAR_WIDE u8 differences(Block keys) const {
        return _mm512_cmpneq_epi64_mask(_mm512_shuffle_i64x2(first_, second_, 0x88), keys);
    }

private:
    LODESTAR_WIDE static Block pair(const void* a, const void* b) {
        return _mm512_inserti64x4(_mm512_castsi256_si512(simd::load_block(a)), simd::load_block(b),
                                  1);
    }

    Block first_, second_;
};

// A bit for each pair of bits that is not 0.
LODESTAR_WIDE inline u64 either_of_pairs(u64 bits) {
    return _pext_u64(bits | bits >> 1, 0x5555555555555555);
}

// Rows of up to four values, whose count is in the top byte of the last. Writes the values of the
// first `count` rows, as far as one with a higher count, and may write 16. Returns how many rows.
LODESTAR_WIDE inline u32 put_counted(Block rows, u32 count, u32*& to) {
    const Block counts = _mm512_srli_epi32(_mm512_shuffle_epi32(rows, _MM_PERM_DDDD), 24);
    u32 lanes = 4 * count;
    if (const u32 stops = _mm512_cmpgt_epu32_mask(counts, _mm512_set1_epi32(4))) [[unlikely]]
        lanes = std::min(lanes, _tzcnt_u32(stops));
    const u32 kept =
        _bzhi_u32(_mm512_cmpgt_epu32_mask(counts, _mm512_set4_epi32(3, 2, 1, 0)), lanes);
    const Block values = rows & _mm512_set4_epi32(0xFFFFFF, -1, -1, -1);
    store_block(to, _mm512_maskz_compress_epi32(u16(kept), values));
    to += std::popcount(kept);
    return lanes / 4;
}

}  // namespace lodestar::wide

#pragma GCC diagnostic pop
