// Applies merges to rows of symbols: the lowest rank first, the leftmost on ties.
//
// The work is done in place. A token stays where it begins, and the symbols that it took in
// become kNone.
#pragma once

#include "interrupt.hpp"
#include "merge_table.hpp"

namespace lodestar {

// symbols[begin..end), which nothing outside can merge with.
struct Row {
    u32 begin, end;
};

void merge_rows(const MergeTable& table, u32* symbols, std::span<const Row> rows, Pulse& pulse);

// BPE dropout's coin, from splitmix64.
struct Dropout {
    double probability;
    u64& state;

    bool sets_aside();
};

// For one row of any length, in O(n log n).
void merge_by_queue(const MergeTable& table, std::span<u32> symbols, Dropout dropout, Pulse& pulse);

}  // namespace lodestar
