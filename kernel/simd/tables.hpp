// The shuffles that the instruction sets share.
#pragma once

#include <array>

#include "../buffer.hpp"

namespace lodestar::simd {

// For each byte, the positions of its set bits, packed one per byte.
inline constexpr std::array<u64, 256> kBitPositions = [] {
    std::array<u64, 256> table{};
    for (u32 byte = 0; byte < 256; ++byte)
        for (u64 bit = 8; bit--;)
            if (byte >> bit & 1) table[byte] = table[byte] << 8 | bit;
    return table;
}();

// Gathers the bytes of four characters, each in a lane of four. The index has a bit for each
// character of two bytes or more, and above those a bit for each of three.
inline constexpr auto kGather = [] {
    std::array<std::array<u8, 16>, 256> table{};
    for (size_t index = 0; index < 256; ++index)
        for (size_t lane = 0, size = 0; lane < 4; ++lane)
            for (size_t byte = 0; byte <= (index >> lane & 1) + (index >> (lane + 4) & 1); ++byte)
                table[index][size++] = u8(4 * lane + byte);
    return table;
}();

}  // namespace lodestar::simd
