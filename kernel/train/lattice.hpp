// Unigram's candidate pieces and every way they spell the corpus.
// The twin is lodestar/train/unigram/lattice.py.
#pragma once

#include "train/symbol_text.hpp"
#include "train/word_table.hpp"

namespace lodestar::train {

// A position stores only the longest piece that starts there, and a piece links to its longest
// prefix that is a piece too: following the links gives all of a position's edges.
class Lattice {
public:
    // The pieces are every unit, then the best `seeds` substrings by count times length.
    Lattice(const WordTable& table, bool raw, size_t max_length, u64 min_frequency, size_t seeds,
            const Pulse& pulse);

    size_t size() const { return pieces_.size(); }
    std::span<const u32> units(size_t piece) const;
    std::vector<u64> occurrences() const;

    // The E-step: how often each piece is used, in expectation, in units of 2^-16.
    std::vector<u64> expected(std::span<const double> probabilities, size_t threads,
                              const Pulse& pulse) const;

    // The tokens that the corpus gains when each piece alone is taken away.
    std::vector<u64> detours(size_t threads, const Pulse& pulse) const;

    // Keeps the marked pieces, which include every single unit, and renumbers them.
    void keep(std::span<const u8> marks);

private:
    struct Piece {
        u32 shorter;  // kNone for a single unit
        u32 length;
        u32 example;  // a position where it starts
        u64 count;
    };
    struct Task {
        size_t begin, end;
        u64 weight;
    };

    void find_substrings(size_t max_length, u64 min_frequency, std::vector<u8>& closed,
                         const Pulse& pulse);
    void renumber(const std::vector<u32>& order);
    void plan_tasks();
    template <class Work>
    std::vector<u64> sum_over_words(size_t threads, const Pulse& pulse, Work work) const;

    SymbolText<u32> text_;
    std::vector<u32> longest_;
    std::vector<Piece> pieces_;
    std::vector<Task> tasks_;
};

}  // namespace lodestar::train
