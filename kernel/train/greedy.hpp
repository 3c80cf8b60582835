// How often WordPiece emits each piece. The twin is `greedy_uses` in lodestar/train/greedy.py.
#pragma once

#include "train/word_table.hpp"

namespace lodestar::train {

// `opening[i]` is piece i as a word's first piece; `continuing[i]` is what it matches later in a
// word, or empty. A word that cannot be spelled, or has over `max_units` units, emits nothing.
inline std::vector<u64> greedy_uses(const WordTable& table, bool raw,
                                    const std::vector<std::string>& opening,
                                    const std::vector<std::string>& continuing, size_t max_units,
                                    size_t threads, const Pulse& pulse) {
    struct Node {
        u32 id = 0, piece = kNone;
    };
    PairMap<Node> trie;  // the roots are 0 and 1
    u32 nodes = 2;
    for (u32 root : {0, 1}) {
        const auto& pieces = root ? continuing : opening;
        for (u32 piece = 0; piece < pieces.size(); ++piece) {
            Node start{root}, *node = &start;
            for (char byte : pieces[piece]) {
                node = &trie[pair_key(node->id, static_cast<u8>(byte))];
                if (!node->id) node->id = nodes++;
            }
            node->piece = piece;
        }
    }
    auto spell = [&](std::string_view word, std::vector<u32>& pieces) {
        for (size_t start = 0; start < word.size();) {
            u32 id = start > 0, longest = kNone;
            for (size_t at = start; at < word.size();) {
                const Node* node = trie.find(pair_key(id, static_cast<u8>(word[at++])));
                if (!node) break;
                id = node->id;
                if (node->piece != kNone) longest = node->piece, start = at;
            }
            if (longest == kNone) return false;
            pieces.push_back(longest);
        }
        return true;
    };
    threads = std::clamp<size_t>(threads, 1, WordTable::kShards);
    size_t size = std::max(opening.size(), continuing.size());
    std::vector<std::vector<u64>> uses(threads, std::vector<u64>(size));
    in_parallel(WordTable::kShards, threads, pulse, [&](size_t shard, size_t worker) {
        std::vector<u32> pieces;
        table.shard(shard).each([&](std::string_view word, u64 count) {
            size_t units = 0;
            if (word.size() > max_units) each_form(word, raw, [&](u32) { ++units; });
            pieces.clear();
            if (units <= max_units && spell(word, pieces))
                for (u32 piece : pieces) uses[worker][piece] += count;
        });
    });
    for (size_t worker = 1; worker < threads; ++worker)
        for (size_t piece = 0; piece < size; ++piece) uses[0][piece] += uses[worker][piece];
    return uses[0];
}

}  // namespace lodestar::train
