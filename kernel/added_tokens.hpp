// One pass that cuts added tokens out of a text.
#pragma once

#include <vector>

#include "code_map.hpp"
#include "text.hpp"

namespace lodestar {

struct AddedToken {
    std::string text;
    u32 id;
    bool single_word, lstrip, rstrip;
    bool rejected;  // it still wins over shorter tokens, and then stays plain text
};

// The longest token that begins at each position comes from an Aho-Corasick automaton of the
// reversed tokens, run backwards, so near misses of long tokens cost no more than other text.
class AddedPass {
public:
    // With `resumes`, the search goes on after the white space that a token took, and within a
    // match that is no single word. Without, it goes on from the end of each match.
    AddedPass(std::vector<AddedToken> tokens, Words spaces, Words word_characters, bool resumes);

    bool has(u32 id) const { return std::binary_search(ids_.begin(), ids_.end(), id); }
    // False if no text can make `split` fail.
    bool may_fail() const { return may_fail_; }

    bool occurs_in(string_view text, Buffer<u64>& scratch) const {
        find_longest(text, scratch);
        return !scratch.empty();
    }

    // Calls `on_text(piece, open)` and `on_token(id, piece)` in order. No piece is empty. Of an
    // `open` text, which is the opening of a longer one, it leaves out what could yet change.
    template <class OnText, class OnToken>
    void split(TextView text, bool open, Buffer<u64>& scratch, OnText on_text,
               OnToken on_token) const {
        const char* const sure = open ? settled(text) : text.end() + 1;
        const auto take_text = [&](TextView piece) {
            if (piece.begin() >= sure) return;
            on_text(piece.cut(piece.begin(), std::min(piece.end(), sure)), piece.end() >= sure);
        };
        split_all(text, scratch, take_text, [&](u32 id, TextView piece) {
            if (piece.end() < sure) on_token(id, piece);
        });
    }

private:
    template <class OnText, class OnToken>
    void split_all(TextView text, Buffer<u64>& scratch, OnText on_text, OnToken on_token) const {
        find_longest(text.bytes, scratch);
        const char *done = text.begin(), *searched = done, *spaces_end = done;
        size_t covered = 0;
        for (size_t index = scratch.size(); index--;) {
            const AddedToken& token = tokens_[u32(scratch[index])];
            const char *begin = text.begin() + (scratch[index] >> 32),
                       *end = begin + token.text.size();
            if (begin < searched) continue;
            searched = end;
            if (token.rejected) continue;
            if (token.single_word && in_word(text, begin, end)) {
                if (resumes_) searched = begin;
                continue;
            }
            if (token.lstrip) begin = std::max(done, spaces_.skip_back(done, begin));
            if (token.rstrip)
                end = spaces_end = spaces_.skip(std::max(spaces_end, end), text.end());
            if (begin > end)
                throw std::invalid_argument(
                    "an added token with lstrip lies in white space that the token before it took; "
                    "tokenizers panics on this text");
            // Tokens that take in white space can overlap, and so hold more than the text.
            if (text.spans) check_growth(covered += size_t(end - begin), growth_limit(text.size()));
            if (done < begin) on_text(text.cut(done, begin));
            if (begin < end) on_token(token.id, text.cut(begin, end));
            done = end;
            if (resumes_) searched = end;
        }
        if (done < text.end()) on_text(text.cut(done, text.end()));
    }

    // A node's children are consecutive, in the order of their labels.
    struct Node {
        u32 first_child = 0, fallback = 0, longest = kNone;
        u16 children = 0;
        u8 label = 0;
    };

    // Fills `out`, from the last position to the first, with position and token index.
    void find_longest(string_view text, Buffer<u64>& out) const;
    // No token that runs past the opening's end can take anything before this.
    const char* settled(TextView opening) const;
    u32 next(u32 node, u8 byte) const;
    bool in_word(TextView text, const char* begin, const char* end) const {
        return (begin > text.begin() && words_.contains(utf8::before(begin))) ||
               (end < text.end() && words_.contains(utf8::peek(end)));
    }

    std::vector<AddedToken> tokens_;
    std::vector<Node> nodes_;
    std::array<u32, 256> from_root_{};
    std::string first_bytes_;
    CharSet spaces_, words_;
    std::vector<u32> ids_;  // sorted
    size_t longest_ = 0;
    bool resumes_, may_fail_;
};

}  // namespace lodestar
