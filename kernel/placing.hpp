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

// Appends the tokens of one text; of an `open` one, those that stay however it goes on.
void place_tokens(const Pipeline& pipeline, Source text, u64 seed, Workspace& work,
                  PlacedTokens& out, bool open = false);

// A post-processor's `trim_offsets`.
struct Trim {
    bool add_prefix_space;

    // A token's span without the `spaces` at the ends of its string. One that `opens` has no token
    // before it yet.
    Span of(Span span, string_view token, bool opens, const CharSet& spaces) const;
};

}  // namespace lodestar
