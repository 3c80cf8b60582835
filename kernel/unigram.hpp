// The Unigram model: the segmentation with the best sum of scores.
#pragma once

#include "model.hpp"
#include "trie.hpp"
#include "utf8.hpp"

namespace lodestar {

class Unigram final : public Model {
public:
    // `scores` has an entry for every id of the vocabulary. `unknown` may be kNone.
    Unigram(std::shared_ptr<const Vocabulary> tokens, std::vector<double> scores,
            double unknown_score, u32 unknown, bool byte_fallback)
        : Model(std::move(tokens)),
          trie_(vocabulary()),
          scores_(std::move(scores)),
          byte_pieces_(vocabulary().byte_pieces()),
          unknown_score_(unknown_score),
          unknown_(unknown),
          byte_fallback_(byte_fallback) {}

    bool needs_whole_text() const override { return unknown_ == kNone; }
    u32 id_spelled_as_text() const override { return unknown_; }
    bool writes_as_bytes(string_view run) const override {
        const auto has_piece = [&](char byte) { return byte_pieces_[u8(byte)] != kNone; };
        return byte_fallback_ && std::all_of(run.begin(), run.end(), has_piece);
    }

    void tokens(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const override {
        const size_t first = out.size();
        walk_backwards(piece, scratch, [&](Token token) { out.push(token); });
        std::reverse(out.begin() + first, out.end());
    }

    void ids(Texts pieces, Ids& out, size_t* sizes, ModelScratch& scratch) const override {
        for (const string_view piece : pieces) {
            const size_t first = out.size();
            walk_backwards(piece, scratch, [&](Token token) { out.push(token.id); });
            std::reverse(out.begin() + first, out.end());
            *sizes++ = out.size();
        }
    }

private:
    // The last step of the best path to a byte takes one word: an id, and above it the token's
    // length, up to kLong. A step with no length is a character that no token covers.
    static constexpr u32 kUnreached = 0, kUncovered = 1, kLong = 255;
    static constexpr u32 kIdBits = Vocabulary::kIdBits, kIdMask = Vocabulary::kIdMask;

    // Viterbi with the oracle's arithmetic: starts from left to right, and only a strictly better
    // score replaces a path. Scores are kept only as far ahead as a token reaches.
    const u32* best_steps(string_view piece, ModelScratch& scratch) const {
        scratch.symbols.assign(piece.size() + 1, kUnreached);
        scratch.scores.resize(window_);
        u32* const steps = scratch.symbols.begin();
        double* const scores = scratch.scores.begin();
        const size_t mask = window_ - 1;
        scores[0] = 0;
        for (u32 begin = 0, width; begin < piece.size(); begin += width) {
            width = utf8::length(piece[begin]);
            const double so_far = scores[begin & mask];
            const auto improve = [&](u32 end, double score, u32 step) {
                if (steps[end] != kUnreached && !(score > scores[end & mask])) return false;
                scores[end & mask] = score;
                steps[end] = step;
                return true;
            };
            bool covered = false;
            const auto offer = [&](u32 length, u32 id) {
                improve(begin + length, scores_[id] + so_far,
                        std::min(length, kLong) << kIdBits | id);
                covered |= length == width;
            };
            const u32 read = trie_.for_each_prefix(Trie::kRoot, piece.substr(begin), offer);
            if (!covered && improve(begin + width, unknown_score_ + so_far, kUncovered))
                require_unknown(unknown_);
            scratch.pulse.add(4 + read);
        }
        return steps;
    }

    // Calls `take(token)` from the piece's last token to its first.
    template <class Take>
    void walk_backwards(string_view piece, ModelScratch& scratch, Take take) const {
        const u32* const steps = best_steps(piece, scratch);
        const auto token_before = [&](u32 end) -> Token {
            const u32 id = steps[end] & kIdMask, length = steps[end] >> kIdBits;
            if (!length)
                return {unknown_, u32(utf8::start_of(&piece[end - 1]) - piece.data()), end};
            return {id, end - (length < kLong ? length : u32(vocabulary().token(id).size())), end};
        };
        for (u32 end = u32(piece.size()); end;) {
            Token token = token_before(end);
            if (token.id == unknown_) {
                for (Token last; token.begin && (last = token_before(token.begin)).id == unknown_;)
                    token.begin = last.begin;
                take_unknown(piece.substr(token.begin, end - token.begin), token.begin, take);
            } else {
                take(token);
            }
            end = token.begin;
        }
        // The caller has a list to make. With `= {}`, Clang 14 leaves the destructor undefined.
        if (piece.size() >= kHugePage) scratch.symbols = Buffer<u32>();
    }

    // A fused run of unknowns is a token after all, or its bytes, or the unknown token.
    template <class Take>
    void take_unknown(string_view run, u32 begin, Take take) const {
        const u32 id = vocabulary().find(run), end = begin + u32(run.size());
        if (id != kNone || !writes_as_bytes(run))
            return take({id != kNone ? id : unknown_, begin, end});
        for (size_t at = run.size(); at--;) take({byte_pieces_[u8(run[at])], begin, end});
    }

    Trie trie_;
    std::vector<double> scores_;
    std::array<u32, 256> byte_pieces_;
    size_t window_ = std::bit_ceil(std::max<size_t>(vocabulary().longest(), 4) + 1);
    double unknown_score_;
    u32 unknown_;
    bool byte_fallback_;
};

}  // namespace lodestar
