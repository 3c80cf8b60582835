// The first symbols of pieces that hold many words, under a byte-level BPE with superwords.
#pragma once

#include "junctions.hpp"
#include "model.hpp"

namespace lodestar {

// A seam lies before each space that follows a word. While a merge is open that ranks before the
// first to cross a seam, nothing else runs. So each word goes through those early merges alone,
// which can be cached, and a piece starts as its words' tokens.
class PhraseSymbols {
public:
    // Whether enough merges cross seams to show that pieces hold many words.
    static bool pays(const Vocabulary& vocabulary, std::span<const Merge> merges);
    // How many merges are early.
    static size_t early(const Vocabulary& vocabulary, std::span<const Merge> merges,
                        const MergeTable& table);

    // `words` has the first `early` merges, and a token for every byte.
    PhraseSymbols(std::unique_ptr<const Model> words, std::span<const Merge> merges, size_t early);

    // Sets the scratch's symbols and rows, and notes in `sizes` where each piece's symbols end.
    void write(Texts pieces, size_t* sizes, ModelScratch& scratch) const;

    // How many bytes a token stands for.
    u32 length(u32 id) const { return lengths_[id]; }

private:
    bool find_junctions(std::span<const Merge> merges, size_t early);

    std::unique_ptr<const Model> words_;
    std::vector<u32> lengths_;
    Junctions junctions_;  // the neighbouring early tokens that some later merge joins
    bool knows_junctions_;
};

}  // namespace lodestar
