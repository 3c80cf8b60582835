// UTF-8. Text inside the kernel is always valid, so only `is_valid` checks anything.
#pragma once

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

inline bool is_valid(string_view bytes) {
    constexpr u32 kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
    for (const char *at = bytes.data(), *end = at + bytes.size(); at < end;) {
        const u32 size = length(*at);
        if (size > size_t(end - at) || continues(*at) || u8(*at) >= 0xF8) return false;
        for (u32 index = 1; index < size; ++index)
            if (!continues(at[index])) return false;
        const u32 code = next(at);
        if (code < kSmallest[size] || code > 0x10FFFF || code >> 11 == 0x1B) return false;
    }
    return true;
}

}  // namespace lodestar::utf8
