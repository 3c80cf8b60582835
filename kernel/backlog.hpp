// Chunks that wait to be looked up together, with what comes between them in the output.
#pragma once

#include "buffer.hpp"

namespace lodestar {

// One document has too few new chunks for their loads to overlap, so those of several are gathered.
struct Backlog {
    // What goes before a chunk: an id, or with kNone the end of a text.
    struct Mark {
        u32 chunk, id;
    };

    Bytes text;
    Buffer<u32> bounds;  // Chunk i is text[bounds[i]..bounds[i + 1]).
    Buffer<Mark> marks;

    size_t size() const { return bounds.size() - 1; }

    void clear() {
        text.clear();
        restart_at(0);
    }

    // Forgets the chunks, and keeps the text.
    void restart_at(u32 start) {
        bounds.assign(1, start);
        marks.clear();
    }

    // Copies `count` chunks, of which chunk i is source[cuts[i]..cuts[i + 1]).
    void add(const char* source, const u32* cuts, size_t count) {
        const u32 shift = u32(text.size()) - cuts[0];
        text.append(source + cuts[0], cuts[count] - cuts[0]);
        const auto moved = [shift](u32 cut) { return cut + shift; };
        bounds.end_at(std::transform(cuts + 1, cuts + 1 + count, bounds.room(count), moved));
    }
};

}  // namespace lodestar
