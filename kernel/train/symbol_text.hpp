// Every distinct word as symbols, in one flat array that merges rewrite in place.
#pragma once

#include <map>
#include <stdexcept>

#include "train/support.hpp"

namespace lodestar::train {

// Words lie between gaps, grouped into runs of one count, so a position implies its weight.
// A merged symbol keeps the cells of its parts and has its id in the first and the last, so both
// neighbours are one step away, until `compact` gives every symbol one cell again.
template <class Cell>
struct SymbolText {
    static constexpr Cell kGap = static_cast<Cell>(kNone);

    struct Run {
        size_t end;
        u64 weight;
    };

    Block<Cell> cells;  // begins and ends with a gap
    std::vector<Run> runs;
    std::vector<u32> first_runs;  // of each stretch of cells
    static constexpr size_t kStretch = 32;

    // `words(emit, last)` calls emit(symbols, count) for each word; kNone is a gap inside a word.
    // It is called twice, and may free the words as it goes when `last` is true.
    template <class Words>
    static SymbolText of(Words words) {
        PairMap<size_t> cursors;
        words([&](std::span<const u32> word, u64 count) { cursors[count] += word.size() + 1; },
              false);
        std::map<u64, size_t, std::greater<>> sizes;
        cursors.each([&](u64 count, size_t size) { sizes[count] = size; });
        SymbolText text;
        size_t end = 1;
        for (auto [count, size] : sizes) {
            cursors[count] = end;
            text.runs.push_back({end += size, count});
        }
        if (end >= kNone)
            throw std::length_error(
                "the distinct words hold over 4 billion symbols. "
                "Raise min_word_frequency, or train on a sample");
        text.cells.resize(end);
        text.cells[0] = kGap;
        words(
            [&](std::span<const u32> word, u64 count) {
                size_t& at = cursors[count];
                for (u32 symbol : word) text.cells[at++] = static_cast<Cell>(symbol);
                text.cells[at++] = kGap;
            },
            true);
        text.index_runs();
        return text;
    }

    // The last run is left out, since in a large text it has most of the cells.
    void index_runs() {
        first_runs.clear();
        for (u32 run = 0; run + 1 < runs.size(); ++run)
            first_runs.resize((runs[run].end + kStretch - 1) / kStretch, run);
    }

    const Run* run_at(size_t at) const {
        if (at / kStretch >= first_runs.size()) return &runs.back();
        const Run* run = &runs[first_runs[at / kStretch]];
        while (at >= run->end) ++run;
        return run;
    }

    // The count of the word at this rank among those that hold a pair, or 0 if they are fewer.
    u64 count_of_word(size_t rank) const {
        u64 count = 0;
        scan([] {},
             [&](size_t at, u64 weight) {
                 rank -= rank && at > 1 && cells[at] == kGap && cells[at - 1] != kGap &&
                         cells[at - 2] != kGap;
                 if (!rank) count = weight;
                 return rank > 0;
             });
        return count;
    }

    // Calls visit(position, weight) for each cell after the first, while it returns true.
    template <class Visit>
    bool scan(const Pulse& pulse, Visit visit) const {
        size_t at = 1;
        for (const Run& run : runs) {
            while (at < run.end) {
                for (size_t stop = std::min(run.end, at + (1 << 18)); at < stop; ++at)
                    if (!visit(at, run.weight)) return false;
                pulse();
            }
        }
        return true;
    }

    // Drops spare cells, and renames the symbol `from` to `to`.
    void compact(const std::vector<u32>& spans, u32 from, u32 to, const Pulse& pulse) {
        size_t read = 1, write = 1;
        for (Run& run : runs) {
            while (read < run.end) {
                Cell symbol = cells[read];
                read += symbol == kGap ? 1 : spans[symbol];
                cells[write++] = symbol == from ? static_cast<Cell>(to) : symbol;
                if (write % (1 << 20) == 0) pulse();
            }
            run.end = write;
        }
        cells.resize(write);
        index_runs();
    }

    // The same compact text in 32-bit cells. It leaves this one empty.
    SymbolText<u32> widen() {
        SymbolText<u32> wide;
        wide.cells.resize(cells.size());
        for (size_t at = cells.size(); at--;) {
            wide.cells[at] = cells[at] == kGap ? kNone : cells[at];
            if (at % (1 << 24) == 0) cells.resize(at);
        }
        for (const Run& run : runs) wide.runs.push_back({run.end, run.weight});
        wide.index_runs();
        return wide;
    }
};

}  // namespace lodestar::train
