// Safe cuts inside a piece of BPE: between two characters that no merge joins.
#pragma once

#include <bitset>

#include "code_map.hpp"
#include "cutter.hpp"
#include "merge_table.hpp"
#include "utf8.hpp"
#include "vocabulary.hpp"

namespace lodestar {

// The pairs of characters that some merge joins. Two pairs may share a bit, which only loses a cut.
class Junctions {
public:
    void add(u32 left, u32 right) { bits_[bit_of(left, right)] = true; }
    bool joins(u32 left, u32 right) const { return bits_[bit_of(left, right)]; }

private:
    static constexpr int kBits = 19;

    static size_t bit_of(u32 left, u32 right) {
        return ((left * 0x9E3779B1u >> (32 - kBits)) + right) & ((1u << kBits) - 1);
    }

    std::bitset<size_t{1} << kBits> bits_;
};

// For a BPE over characters.
class JunctionCutter final : public Cutter {
public:
    // Characters outside `known` fuse or wait as unknowns, so no cut may touch one. It is null
    // when they all become byte pieces that never merge.
    JunctionCutter(const Vocabulary& vocabulary, std::span<const Merge> merges,
                   const CodeMap<u32>* known);

    size_t scan(string_view text, u32 from, u32 to, u32* out) const override;

private:
    Junctions junctions_;
    const CodeMap<u32>* known_;
};

}  // namespace lodestar
