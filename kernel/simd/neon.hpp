// The operations of simd.hpp on 64-bit ARM, where every processor has them.
#pragma once

#include <arm_neon.h>

#include <bit>

#include "tables.hpp"

#define LODESTAR_SIMD

namespace lodestar::simd {

struct Block {
    uint8x16_t low, high;

    Block operator&(Block other) const { return {low & other.low, high & other.high}; }
    Block operator|(Block other) const { return {low | other.low, high | other.high}; }
    Block operator^(Block other) const { return {low ^ other.low, high ^ other.high}; }
};

inline Block load_block(const void* from) {
    const u8* const bytes = static_cast<const u8*>(from);
    return {vld1q_u8(bytes), vld1q_u8(bytes + 16)};
}
inline void store_block(void* to, Block block) {
    vst1q_u8(static_cast<u8*>(to), block.low);
    vst1q_u8(static_cast<u8*>(to) + 16, block.high);
}
inline Block repeat(u8 byte) { return {vdupq_n_u8(byte), vdupq_n_u8(byte)}; }

// No instruction takes a bit from each byte. So each byte, which is all ones or zero, keeps the bit
// of its place, and three rounds of adding neighbours sum them by eights.
inline u32 bits_of(Block flags) {
    const uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    uint8x16_t sums = vpaddq_u8(flags.low & places, flags.high & places);
    sums = vpaddq_u8(sums, sums);
    return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(sums, sums)), 0);
}

inline u32 nonzero_bits(Block bytes) {
    return bits_of({vtstq_u8(bytes.low, bytes.low), vtstq_u8(bytes.high, bytes.high)});
}
inline u32 lead_bits(Block bytes) {
    const uint8x16_t least = vdupq_n_u8(0xC0);
    return bits_of({vcgeq_u8(bytes.low, least), vcgeq_u8(bytes.high, least)});
}

class SmallTable {
public:
    explicit SmallTable(const std::array<u8, 16>& entries) : entries_(vld1q_u8(entries.data())) {}
    Block operator[](Block bytes) const {
        return {vqtbl1q_u8(entries_, bytes.low), vqtbl1q_u8(entries_, bytes.high)};
    }

private:
    uint8x16_t entries_;
};

class AsciiTable {
public:
    explicit AsciiTable(const std::array<u8, 128>& entries)
        : lower_(vld1q_u8_x4(&entries[0])), upper_(vld1q_u8_x4(&entries[64])) {}
    Block operator[](Block bytes) const { return {look_up(bytes.low), look_up(bytes.high)}; }

private:
    // For an index past its 64 entries, the first look-up gives 0 and the second changes nothing.
    uint8x16_t look_up(uint8x16_t bytes) const {
        return vqtbx4q_u8(vqtbl4q_u8(lower_, bytes), upper_, bytes - vdupq_n_u8(64));
    }

    uint8x16x4_t lower_, upper_;
};

class Positions {
public:
    explicit Positions(u32 first) : next_(vdupq_n_u32(first)) {}
    u32* put(u32 eight_bits, u32* to) {
        const uint16x8_t offsets = vmovl_u8(vcreate_u8(kBitPositions[eight_bits]));
        vst1q_u32(to, vaddw_u16(next_, vget_low_u16(offsets)));
        vst1q_u32(to + 4, vaddw_high_u16(next_, offsets));
        next_ += vdupq_n_u32(8);
        return to + std::popcount(eight_bits);
    }

private:
    uint32x4_t next_;
};

inline u32 find_among_eight(const u32* values, u32 wanted) {
    const uint32x4_t all = vdupq_n_u32(wanted);
    const uint16x8_t same = vmovn_high_u32(vmovn_u32(vceqq_u32(vld1q_u32(values), all)),
                                           vceqq_u32(vld1q_u32(values + 4), all));
    const u64 bytes = vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(same)), 0);
    return bytes ? u32(std::countr_zero(bytes)) / 8 : 32;
}

inline u32 lowest_of_sixteen(const u32* values) {
    return vminvq_u32(vminq_u32(vminq_u32(vld1q_u32(values), vld1q_u32(values + 4)),
                                vminq_u32(vld1q_u32(values + 8), vld1q_u32(values + 12))));
}

class Units {
public:
    explicit Units(const u16* eight) : code_(vld1q_u16(eight)) {}

    bool has_surrogate() const {
        return vmaxvq_u16(vceqq_u16(vshrq_n_u16(code_, 11), vdupq_n_u16(0x1B)));
    }

    char* put_utf8(char* to) const {
        return put_four(vmovl_high_u16(code_), put_four(vmovl_u16(vget_low_u16(code_)), to));
    }

private:
    static char* put_four(uint32x4_t code, char* to) {
        const uint32x4_t three = vdupq_n_u32(0x8080E0) | vshrq_n_u32(code, 12) |
                                 (vshlq_n_u32(code, 2) & vdupq_n_u32(0x3F00)) |
                                 (vshlq_n_u32(code, 16) & vdupq_n_u32(0x3F0000));
        const uint32x4_t two = vshrq_n_u32(three, 8) | vdupq_n_u32(0x40);
        const uint32x4_t is_two = vcgtq_u32(code, vdupq_n_u32(0x7F)),
                         is_three = vcgtq_u32(code, vdupq_n_u32(0x7FF));
        const uint32x4_t lanes = vbslq_u32(is_three, three, vbslq_u32(is_two, two, code));
        const uint32x4_t places = {1, 2, 4, 8};
        const u32 index = vaddvq_u32((is_two & places) | (is_three & vshlq_n_u32(places, 4)));
        vst1q_u8(reinterpret_cast<u8*>(to),
                 vqtbl1q_u8(vreinterpretq_u8_u32(lanes), vld1q_u8(kGather[index].data())));
        return to + 4 + std::popcount(index);
    }

    uint16x8_t code_;
};

}  // namespace lodestar::simd
