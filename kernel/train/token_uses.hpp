// How often a model emits each token on a corpus. The twin is in lodestar/train/wordpiece.py.
#pragma once

#include "byte_alphabet.hpp"
#include "model.hpp"
#include "train/word_table.hpp"

namespace lodestar::train {

// The uses of each id. With `raw`, the model is given the words in ByteLevel's alphabet.
inline std::vector<u64> token_uses(const WordTable& table, bool raw, const Model& model,
                                   size_t threads, const Pulse& pulse) {
    threads = std::clamp<size_t>(threads, 1, WordTable::kShards);
    std::vector uses(threads, std::vector<u64>(model.vocabulary().id_bound()));
    in_parallel(WordTable::kShards, threads, pulse, [&](size_t shard, size_t worker) {
        ModelScratch scratch;
        Buffer<Token> tokens;
        Bytes piece;
        table.shard(shard).each([&](std::string_view word, u64 count) {
            piece.clear();
            raw ? void(byte_alphabet::spell(word, piece)) : piece.append(word);
            tokens.clear();
            model.tokens(view(piece), tokens, scratch);
            for (const Token& token : tokens) uses[worker][token.id] += count;
        });
    });
    for (size_t worker = 1; worker < threads; ++worker)
        for (size_t id = 0; id < uses[0].size(); ++id) uses[0][id] += uses[worker][id];
    return std::move(uses[0]);
}

}  // namespace lodestar::train
