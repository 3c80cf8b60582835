// Text to tokens with their offsets, word ids and strings.
#pragma once

#include "pipeline.hpp"

namespace lodestar {

struct PlacedTokens {
    struct Placed {
        u32 id, word;
        Span span;
        u32 text_begin, text_end;  // in `texts`; equal if the vocabulary has the token's string
    };

    string_view string_of(const Placed& token, const Vocabulary& vocabulary) const {
        if (token.text_begin == token.text_end) return vocabulary.token(token.id);
        return {&texts[token.text_begin], token.text_end - token.text_begin};
    }

    Buffer<Placed> tokens;
    Bytes texts;
};

PlacedTokens place_tokens(const Pipeline& pipeline, Source text, u64 seed, Workspace& work);

// The post-processors' `trim_offsets`: leaves out the `spaces` at the ends of each token's string.
void trim_offsets(PlacedTokens& placed, const Vocabulary& vocabulary, const CharSet& spaces,
                  bool add_prefix_space);

}  // namespace lodestar
