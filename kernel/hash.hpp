// A quick hash of short byte strings.
#pragma once

#include <random>

#include "buffer.hpp"

namespace lodestar {

constexpr u64 kMultiplier = 0x9E3779B97F4A7C15, kOtherMultiplier = 0xD6E8FEB86659FD93;

// Differs between processes, so that no file can be made to collide. No result depends on it.
inline const u64 kHashSeed = u64{std::random_device{}()} * kOtherMultiplier;

// A word that holds each of a text's last eight bytes, and none from outside it.
inline u64 last_word(string_view text) {
    const char* bytes = text.data();
    const size_t size = text.size();
    if (size >= 8) return load<u64>(bytes + size - 8);
    if (size >= 4) return load<u32>(bytes) | u64{load<u32>(bytes + size - 4)} << 32;
    if (!size) return 0;
    return u64{u8(bytes[0])} | u64{u8(bytes[size / 2])} << 8 | u64{u8(bytes[size - 1])} << 16;
}

inline u64 hash_bytes(string_view text) {
    const auto absorb = [](u64 state, u64 word) {
        state = (state ^ word) * kMultiplier;
        return (state ^ state >> 32) * kOtherMultiplier;
    };
    const char* bytes = text.data();
    const size_t size = text.size();
    u64 state = kHashSeed + size * kMultiplier;
    for (size_t at = 0; at + 8 < size; at += 8) state = absorb(state, load<u64>(bytes + at));
    state = absorb(state, last_word(text));
    return state ^ state >> 32;
}

// The first sixteen bytes of a text in a Buffer, with zeros past its end. It is read and hashed
// with no branch to guess, and with no seed: it is for tables in which a collision costs little.
struct TextHead {
    static constexpr size_t kSize = 16;

    explicit TextHead(string_view text) {
        static constexpr u64 kMasks[] = {~u64{0}, ~u64{0}, 0, 0};
        const char* mask = reinterpret_cast<const char*>(kMasks + 2) - std::min(text.size(), kSize);
        low = load<u64>(text.data()) & load<u64>(mask);
        high = load<u64>(text.data() + 8) & load<u64>(mask + 8);
    }

    // The high bits are the well mixed ones.
    u64 hash(u64 more) const {
        const u64 sum = low * kMultiplier + (high + (more << 3)) * kOtherMultiplier;
        return (sum ^ sum >> 32) * kMultiplier;
    }

    u64 low, high;
};

}  // namespace lodestar
