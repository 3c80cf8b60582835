// A Python string's own memory, which any thread may read without the GIL.
#pragma once

#include <stdexcept>

#include "utf8.hpp"

namespace lodestar {

struct UnpairedSurrogate : std::invalid_argument {
    UnpairedSurrogate() : invalid_argument("the text has an unpaired surrogate") {}
};

struct Source {
    const void* data;
    size_t length;
    int width;  // bytes per character: 1, 2 or 4; 0 for text that is UTF-8 already

    // Sets `out` to the text in UTF-8.
    string_view read(Bytes& out) const;
    // Throws what `read` would, without the work of reading.
    void check() const;
};

}  // namespace lodestar
