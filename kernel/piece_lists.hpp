// The entries of rank files, tekken.json, SentencePiece models and GGUF files.
//
// These are only fast paths. They take entries as the formats' own tools write them, and leave
// anything else to the readers in Python.
#pragma once

#include <optional>
#include <vector>

#include "buffer.hpp"

namespace lodestar {

struct RankedTokens {
    Bytes tokens;  // spelt in the byte alphabet, each followed by kSeparator
    std::vector<u32> ranks;
    size_t start = 0, end = 0;  // where a tekken.json has their list
};

// Nothing for more than `most` entries.
std::optional<RankedTokens> rank_lines(string_view file, size_t most);
std::optional<RankedTokens> tekken_entries(string_view json, size_t most);

struct TypedPieces {
    Bytes texts;  // each followed by kSeparator
    std::vector<double> scores;
    Bytes kinds;
    size_t end = 0;  // where the rest of the file begins
};

// The pieces that a ModelProto opens with, up to the first that is unusual.
TypedPieces leading_pieces(string_view proto);

// The texts of a little-endian GGUF array, each followed by kSeparator. Nothing unless each is
// UTF-8, and not empty.
std::optional<Bytes> counted_texts(string_view array);

}  // namespace lodestar
