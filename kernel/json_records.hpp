// Takes one field's text from each line of JSONL.
//
// This is only a fast path. A line that is not plainly an object with that text is left to the
// reader in lodestar/corpus/records.py, which says what it holds or what is wrong with it.
#pragma once

#include "buffer.hpp"

namespace lodestar {

struct RecordTexts {
    Bytes texts;
    Buffer<std::int64_t> bounds;  // text i is texts[bounds[i]..bounds[i + 1]), and is not empty
    // For each line that was left: its number from 0, its start, its end, and the texts before it.
    Buffer<std::int64_t> left;
};

RecordTexts texts_of_records(string_view lines, string_view field);

}  // namespace lodestar
