// The merge list of an encoder that joins any two neighbours that spell a token.
#pragma once

#include <limits>

#include "vocabulary.hpp"

namespace lodestar {

// The rank of a token that no merge may make.
constexpr double kNever = std::numeric_limits<double>::infinity();

struct LastMerges {
    Bytes packed;              // the halves, each followed by kSeparator
    Ids products;              // what each merge makes
    std::vector<u32> tied;     // the places of the merges whose rank another has too
    bool joins_tokens = true;  // False if a half is a character that is no token.
};

// Each token's own characters are merged, lowest rank first and leftmost on ties, down to two
// parts. Those are listed by rank, then the token of more characters, then by id. `ranks` is by id.
LastMerges last_merges(const Vocabulary& tokens, std::span<const double> ranks);

// Every way to make a token of two others, by id and then from the left. Each half is followed by
// kSeparator.
Bytes all_merges(const Vocabulary& tokens);

}  // namespace lodestar
