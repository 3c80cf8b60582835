// WordPiece and WordLevel.
#pragma once

#include "model.hpp"
#include "trie.hpp"
#include "utf8.hpp"

namespace lodestar {

class WordPiece final : public Model {
public:
    WordPiece(std::shared_ptr<const Vocabulary> tokens, string_view unk_token, string_view prefix,
              size_t most_characters)
        : Model(std::move(tokens)),
          trie_(vocabulary()),
          continuation_(trie_.node_of(prefix)),
          unknown_(vocabulary().find(unk_token)),
          most_characters_(most_characters) {}

    bool needs_whole_text() const override { return unknown_ == kNone; }

    void tokens(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const override {
        const size_t first = out.size();
        if (match_greedily(piece, out, scratch.pulse)) return;
        out.resize(first);
        out.push({require_unknown(unknown_), 0, u32(piece.size())});
    }

private:
    bool match_greedily(string_view piece, Buffer<Token>& out, Pulse& pulse) const {
        if (piece.size() > most_characters_ && utf8::count(piece) > most_characters_) return false;
        for (u32 begin = 0; begin < piece.size(); begin = out.back().end) {
            const u32 root = begin ? continuation_ : Trie::kRoot;
            if (root == kNone) return false;
            Token longest{kNone, begin, begin};
            const auto keep = [&](u32 length, u32 id) { longest = {id, begin, begin + length}; };
            pulse.add(4 + trie_.for_each_prefix(root, piece.substr(begin), keep));
            if (longest.id == kNone) return false;
            out.push(longest);
        }
        return true;
    }

    Trie trie_;
    u32 continuation_, unknown_;
    size_t most_characters_;
};

class WordLevel final : public Model {
public:
    WordLevel(std::shared_ptr<const Vocabulary> tokens, string_view unk_token)
        : Model(std::move(tokens)), unknown_(vocabulary().find(unk_token)) {}

    bool needs_whole_text() const override { return unknown_ == kNone; }

    void tokens(string_view piece, Buffer<Token>& out, ModelScratch&) const override {
        const u32 id = vocabulary().find(piece);
        out.push({id != kNone ? id : require_unknown(unknown_), 0, u32(piece.size())});
    }

private:
    u32 unknown_;
};

}  // namespace lodestar
