// UTF-8. Text inside the kernel is always valid, so only `is_valid` checks anything.
#pragma once

#include <array>
#include <bit>

#include "buffer.hpp"

static_assert(std::endian::native == std::endian::little, "the kernel loads bytes as words");

namespace lodestar::utf8 {

constexpr u64 kHighBits = 0x8080808080808080;

inline bool continues(char byte) { return (u8(byte) & 0xC0) == 0x80; }

inline u32 length(char lead) {
    const u8 byte = u8(lead);
    return 1u + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0);
}

// The character at `at`, which is moved past it.
inline u32 next(const char*& at) {
    const auto* bytes = reinterpret_cast<const u8*>(at);
    const u32 lead = bytes[0];
    if (lead < 0x80) return at += 1, lead;
    const u32 second = bytes[1] & 0x3Fu;
    if (lead < 0xE0) return at += 2, (lead & 0x1F) << 6 | second;
    const u32 third = bytes[2] & 0x3Fu;
    if (lead < 0xF0) return at += 3, (lead & 0x0F) << 12 | second << 6 | third;
    return at += 4, (lead & 0x07) << 18 | second << 12 | third << 6 | (bytes[3] & 0x3Fu);
}

inline u32 peek(const char* at) { return next(at); }

// The start of the character that holds the byte at `at`.
inline const char* start_of(const char* at) {
    while (continues(*at)) --at;
    return at;
}

inline u32 before(const char* at) { return peek(start_of(at - 1)); }

// Writes a character and returns the new end.
inline char* put(u32 code, char* out) {
    if (code < 0x80) {
        *out++ = char(code);
        return out;
    }
    if (code < 0x800) {
        *out++ = char(0xC0 | code >> 6);
    } else {
        if (code < 0x10000) {
            *out++ = char(0xE0 | code >> 12);
        } else {
            *out++ = char(0xF0 | code >> 18);
            *out++ = char(0x80 | (code >> 12 & 0x3F));
        }
        *out++ = char(0x80 | (code >> 6 & 0x3F));
    }
    *out++ = char(0x80 | (code & 0x3F));
    return out;
}

inline const char* skip_ascii(const char* at, const char* end) {
    for (; end - at >= 8; at += 8)
        if (const u64 high = load<u64>(at) & kHighBits) return at + std::countr_zero(high) / 8;
    while (at < end && u8(*at) < 0x80) ++at;
    return at;
}

inline size_t count(string_view text) {
    return size_t(std::count_if(text.begin(), text.end(), [](char b) { return !continues(b); }));
}

// An automaton whose step is one shift. A byte's row has six bits for each state: the next state,
// which is named by the place of its own six bits. No byte leads out of state 0.
constexpr u64 kWhole = 6;
constexpr auto kSteps = [] {
    enum : u64 {
        kOneMore = 12,
        kTwoMore = 18,
        kThreeMore = 24,
        kE0 = 30,
        kED = 36,
        kF0 = 42,
        kF4 = 48
    };
    constexpr u64 kRules[][4] = {
        // from, lowest byte, highest byte, to
        {kWhole, 0x00, 0x7F, kWhole},     {kWhole, 0xC2, 0xDF, kOneMore},
        {kWhole, 0xE0, 0xE0, kE0},        {kWhole, 0xE1, 0xEC, kTwoMore},
        {kWhole, 0xED, 0xED, kED},        {kWhole, 0xEE, 0xEF, kTwoMore},
        {kWhole, 0xF0, 0xF0, kF0},        {kWhole, 0xF1, 0xF3, kThreeMore},
        {kWhole, 0xF4, 0xF4, kF4},        {kOneMore, 0x80, 0xBF, kWhole},
        {kTwoMore, 0x80, 0xBF, kOneMore}, {kThreeMore, 0x80, 0xBF, kTwoMore},
        {kE0, 0xA0, 0xBF, kOneMore},      {kED, 0x80, 0x9F, kOneMore},
        {kF0, 0x90, 0xBF, kTwoMore},      {kF4, 0x80, 0x8F, kTwoMore}};
    std::array<u64, 256> rows{};
    for (const auto& [from, lowest, highest, to] : kRules)
        for (u64 byte = lowest; byte <= highest; ++byte) rows[byte] |= to << from;
    return rows;
}();

inline bool is_valid(string_view bytes) {
    u64 state = kWhole;
    for (const char byte : bytes) state = kSteps[u8(byte)] >> (state & 63);
    return (state & 63) == kWhole;
}

}  // namespace lodestar::utf8
