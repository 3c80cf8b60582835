// A Python string's own memory, which any thread may read without the GIL.
#pragma once

#include <stdexcept>

#include "utf8.hpp"

namespace lodestar {

struct UnpairedSurrogate : std::invalid_argument {
    UnpairedSurrogate() : invalid_argument("the text has an unpaired surrogate") {}
};

struct Source {
    static constexpr size_t kMostBytes = size_t{1} << 31;

    const void* data;
    size_t length;
    int width;  // bytes per character: 1, 2 or 4; 0 for ASCII

    // Sets `out` to the text in UTF-8.
    string_view read(Bytes& out) const {
        out.clear();
        if (width == 0) std::memcpy(out.room(length), data, length), out.resize(length);
        if (width == 1) transcode<u8>(out);
        if (width == 2) transcode<u16>(out);
        if (width == 4) transcode<u32>(out);
        if (out.size() > kMostBytes)
            throw std::invalid_argument("one text may have at most 2 GiB of UTF-8; divide it");
        return view(out);
    }

private:
    template <class Unit>
    void transcode(Bytes& out) const {
        constexpr size_t kBlock = 16;
        const Unit *at = static_cast<const Unit*>(data), *const end = at + length;
        char* to = out.room(length * std::min<size_t>(sizeof(Unit) + 1, 4));
        while (at < end) {
            const Unit* const stop = at + std::min(kBlock, size_t(end - at));
            if (stop == at + kBlock && copy_ascii<Unit, kBlock>(at, to)) {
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
        out.end_at(to);
    }

    // Written so that compilers use vector instructions.
    template <class Unit, size_t kCount>
    static bool copy_ascii(const Unit* __restrict from, char* __restrict to) {
        constexpr u64 kHigh = ~(~u64{0} / Unit(-1) * 0x7F);
        u64 all = 0;
        for (size_t at = 0; at < kCount; at += 8 / sizeof(Unit)) all |= load<u64>(from + at);
        if (all & kHigh) return false;
        for (size_t at = 0; at < kCount; ++at) to[at] = char(from[at]);
        return true;
    }
};

}  // namespace lodestar
