// How often each token occurs in each document, and what the documents cost to describe.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "train/log_factorial.hpp"

namespace lodestar::train {

// The occurrences of one pair, without overlaps, document by document.
struct Tally {
    struct Share {
        u32 document, count;
        u32 left_cell, right_cell;
    };

    u32 pair, left, right;
    std::vector<Share> shares;
    u64 total = 0;
    u32 layout = 0;  // of the two columns, when the cells were found
    u32 cursor = 0;  // the share last removed from
    size_t last_used = 0;

    void add(u32 document);
    void remove(u32 document);
};

// A sparse matrix with a column for each token. A column holds the documents that have the token.
class DocumentCounts {
public:
    explicit DocumentCounts(size_t alphabet) : columns_(alphabet), in_use_(alphabet) {}

    // Documents come in order. Every symbol of the alphabet must come before `settle`.
    void add(u32 document, const u32* symbols, u32 count);
    void settle();

    u64 uses(u32 token) const { return columns_[token].uses; }
    u64 tokens() const { return tokens_; }
    u64 in_use() const { return in_use_; }
    size_t cells() const;

    // The code length of the documents, given the vocabulary.
    Nats cost() const;
    // What merging the pair would add to it.
    Nats change(Tally& tally);
    // Merges the pair into a new column.
    void merge(Tally& tally);

private:
    struct Cell {
        u32 document, count;
    };
    struct Column {
        std::vector<Cell> cells;
        u64 uses = 0;
        u32 zeros = 0, layout = 1;
    };
    static constexpr u32 kShort = 4096;

    void find_cells(Tally& tally) const;
    u32 used_up(const Tally& tally) const;
    Nats framing(u64 types) const;
    void count_short(u32 length);
    void shorten(u32 document, u32 by);
    static void take(Column& column, u32 cell, u32 count);
    static void compact(Column& column);

    const LogFactorial& log_ = log_factorials();
    std::vector<Column> columns_;
    std::vector<u32> lengths_;
    // A sum over all documents reads how many short ones have each length, and each long one.
    std::vector<u32> short_by_length_, long_documents_;
    std::array<std::optional<Nats>, 3> reframing_;  // by the number of types used up
    u64 tokens_ = 0, in_use_;
};

}  // namespace lodestar::train
