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
        find_best_paths(piece, scratch);
        const auto& paths = scratch.paths;
        const size_t first = out.size();
        for (u32 end = u32(piece.size()), begin; end; end = begin) {
            begin = paths[end].begin;
            if (paths[end].id != unknown_) {
                out.push({paths[end].id, begin, end});
                continue;
            }
            while (begin && paths[begin].id == unknown_) begin = paths[begin].begin;
            push_unknown_backwards(piece.substr(begin, end - begin), begin, out);
        }
        std::reverse(out.begin() + first, out.end());
    }

private:
    // Viterbi with the oracle's arithmetic: starts from left to right, and only a strictly better
    // score replaces a path.
    void find_best_paths(string_view piece, ModelScratch& scratch) const {
        scratch.paths.assign(piece.size() + 1, {0, kNone, kNone});
        ModelScratch::PathEnd* const paths = scratch.paths.begin();
        for (u32 begin = 0, step; begin < piece.size(); begin += step) {
            step = utf8::length(piece[begin]);
            const double so_far = paths[begin].score;
            const auto improves = [&](u32 length, double score) {
                return paths[begin + length].begin == kNone || score > paths[begin + length].score;
            };
            bool covered = false;
            const auto offer = [&](u32 length, u32 id) {
                const double score = scores_[id] + so_far;
                if (improves(length, score)) paths[begin + length] = {score, begin, id};
                covered |= length == step;
            };
            const u32 read = trie_.for_each_prefix(Trie::kRoot, piece.substr(begin), offer);
            if (const double score = unknown_score_ + so_far; !covered && improves(step, score))
                paths[begin + step] = {score, begin, require_unknown(unknown_)};
            scratch.pulse.add(4 + read);
        }
    }

    // A fused run of unknowns is a token after all, or its bytes, or the unknown token.
    void push_unknown_backwards(string_view run, u32 begin, Buffer<Token>& out) const {
        const u32 id = vocabulary().find(run), end = begin + u32(run.size());
        if (id != kNone || !writes_as_bytes(run))
            return out.push({id != kNone ? id : unknown_, begin, end});
        for (size_t at = run.size(); at--;) out.push({byte_pieces_[u8(run[at])], begin, end});
    }

    Trie trie_;
    std::vector<double> scores_;
    std::array<u32, 256> byte_pieces_;
    double unknown_score_;
    u32 unknown_;
    bool byte_fallback_;
};

}  // namespace lodestar
