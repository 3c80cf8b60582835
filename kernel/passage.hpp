// One side of an input, a text or a list of words, read as far as its tokens are wanted.
#pragma once

#include "encoder.hpp"
#include "placing.hpp"

namespace lodestar {

constexpr size_t kAllTokens = ~size_t{0};

struct Passage {
    Source text{};
    std::vector<Source> words;  // each is a text of its own, and its place is its word id
    bool is_split = false;
    std::vector<u64> seeds;  // under dropout, one for the text or for each word

    u64 seed(size_t at) const { return seeds.empty() ? 0 : seeds[at]; }
    size_t length() const;
};

struct PassageTokens {
    std::vector<u32> ids;
    std::vector<u32> words;  // if `has_words`
    PlacedTokens placed;     // if `is_placed`
    bool has_words = false, is_placed = false;
    bool is_whole = true;  // or else only the first tokens are here
};

// At least the first `wanted` tokens. It fails wherever reading all of them would, but for the
// limit on growth, which what is not read cannot pass.
PassageTokens read_passage(const Encoder& encoder, const Passage& passage, size_t wanted,
                           bool with_places, Workspace& work);

}  // namespace lodestar
