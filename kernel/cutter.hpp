// Finds safe cuts: places where a text can be cut in two with no change to its tokens.
#pragma once

#include "buffer.hpp"

namespace lodestar {

class Cutter {
public:
    static constexpr u32 kWindow = 4096;
    // A scan may write this many positions past those that it reports.
    static constexpr u32 kOverrun = 64;

    virtual ~Cutter() = default;

    // Writes the cuts in [from, to) and returns their number. 0 < from < to <= text.size(), the
    // range is at most kWindow long, and the text lies in a Buffer.
    virtual size_t scan(string_view text, u32 from, u32 to, u32* out) const = 0;

    // Calls `take(bounds, count)` for runs of fragments; fragment i is bounds[i] to bounds[i + 1].
    template <class Take>
    void for_each_run(string_view text, Take take) const {
        const u32 size = u32(text.size());
        u32 bounds[kWindow + kOverrun + 2];
        bounds[0] = 0;
        for (u32 from = 1, to = 0; to < size; from = to) {
            to = window_end(from, size);
            size_t count = from < to ? scan(text, from, to, bounds + 1) : 0;
            if (to == size) bounds[++count] = size;
            take(bounds, count);
            bounds[0] = bounds[count];
        }
    }

    // The first cut at `from` or later, or the end of the text.
    u32 first_cut(string_view text, u32 from) const {
        u32 cuts[kWindow + kOverrun];
        const u32 size = u32(text.size());
        for (; from < size; from = window_end(from, size))
            if (scan(text, from, window_end(from, size), cuts)) return cuts[0];
        return size;
    }

    // The last cut that stays one however the text goes on, or 0.
    u32 last_cut(string_view opening) const {
        constexpr u32 kUnsure = 8, kStep = 64;  // A cut depends on the two characters after it.
        u32 cuts[kStep + kOverrun];
        for (u32 to = std::max(u32(opening.size()), kUnsure) - kUnsure, from; to > 1; to = from) {
            from = std::max(to, kStep + 1) - kStep;
            if (const size_t count = scan(opening, from, to, cuts)) return cuts[count - 1];
        }
        return 0;
    }

private:
    // A text may end so near 2^32 that `from + kWindow` wraps around.
    static u32 window_end(u32 from, u32 size) { return from + std::min(size - from, kWindow); }
};

}  // namespace lodestar
