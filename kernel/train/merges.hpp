// Learns BPE merges. The twin is lodestar/train/merges.py.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "model.hpp"
#include "train/word_table.hpp"

namespace lodestar::train {

struct MergeRules {
    size_t vocab_size;
    u64 min_frequency;
    u64 max_length;  // of a product: the sum of its parts' lengths
    bool likelihood;
    std::string prefix;                      // dropped from the right part of a product
    std::unordered_set<std::string> banned;  // products that are never made
    size_t budget;  // positions and pairs held at once, at least; it never changes the result
    u32 least_words, most_words;  // of a product spelled in bytes; no rule if the most is 0
};

// The symbols to start from, to which training appends.
struct Vocabulary {
    std::vector<std::string> tokens;
    std::vector<u64> lengths;
    std::vector<std::pair<u32, u32>> merges;
};

// Words spelled by `symbols`, a map from form to token. A form that it lacks vanishes, and one that
// it maps to kNone parts the word. With `consume`, the table is emptied on the way.
void learn_from_table(WordTable& table, bool raw, const std::unordered_map<u32, u32>& symbols,
                      bool consume, const MergeRules& rules, Vocabulary& vocabulary,
                      const Pulse& pulse);

// Words of raw bytes as `model` encodes them. The table is emptied on the way.
void learn_from_encoded(WordTable& table, const Model& model, size_t threads,
                        const MergeRules& rules, Vocabulary& vocabulary, const Pulse& pulse);

// Words given as token ids, end to end, with the length and count of each.
void learn_from_ids(std::span<const u32> ids, std::span<const u32> sizes,
                    std::span<const u64> counts, const MergeRules& rules, Vocabulary& vocabulary,
                    const Pulse& pulse);

}  // namespace lodestar::train
