// ByteLevel's alphabet: one printable character for each byte.
#pragma once

#include <array>

#include "utf8.hpp"

namespace lodestar::byte_alphabet {

constexpr std::array<u16, 256> kCharacter = [] {
    std::array<u16, 256> characters{};
    u16 spare = 0x100;
    for (u16 byte = 0; byte < 256; ++byte) {
        const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        characters[byte] = printable ? byte : spare++;
    }
    return characters;
}();

// One more than the byte that a character stands for; 0 outside the alphabet.
constexpr std::array<u16, 0x144> kBytePlusOne = [] {
    std::array<u16, 0x144> bytes{};
    for (u16 byte = 0; byte < 256; ++byte) bytes[kCharacter[byte]] = u16(byte + 1);
    return bytes;
}();

inline string_view spell(string_view bytes, Bytes& out) {
    out.clear();
    char* end = out.room(2 * bytes.size());
    for (const char byte : bytes) end = utf8::put(kCharacter[u8(byte)], end);
    out.end_at(end);
    return view(out);
}

// Sets `out` to the bytes that `text` spells. False if it has a character outside the alphabet.
inline bool read(string_view text, Bytes& out) {
    out.clear();
    char* end = out.room(text.size());
    for (const char* at = text.data(); at < text.data() + text.size();) {
        const u32 code = utf8::next(at);
        if (code >= kBytePlusOne.size() || !kBytePlusOne[code]) return false;
        *end++ = char(kBytePlusOne[code] - 1);
    }
    out.end_at(end);
    return true;
}

}  // namespace lodestar::byte_alphabet
