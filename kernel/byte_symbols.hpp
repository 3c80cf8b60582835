// The first symbols of a piece under byte-level BPE.
#pragma once

#include "code_map.hpp"
#include "merge_table.hpp"
#include "vocabulary.hpp"

namespace lodestar {

// A character of several bytes starts as its own token when it is sure to become that token before
// any merge takes in one of its edges. While it is unfinished, one of its own merges is open, so
// nothing of a higher rank than those can run: it is enough that every merge which could cross an
// edge, given the neighbouring byte, ranks higher.
class ByteSymbols {
public:
    ByteSymbols(const Vocabulary& vocabulary, std::span<const Merge> merges,
                const MergeTable& table);

    // Writes at most one symbol per byte and returns their number; kNone if a byte has no token.
    u32 write(string_view piece, u32* out) const;

private:
    u32 rank_to_build(string_view character, u32 token, const MergeTable& table) const;

    std::array<u32, 256> byte_ids_;
    // A character's token, and above it the highest rank among the merges that build it.
    CodeMap<u64> characters_{~u64{0}};
    // The lowest rank that joins an unfinished character to a byte: by the byte before it and its
    // lead byte, and by its last byte and the byte after it.
    std::vector<u32> claims_head_, claims_tail_;
};

}  // namespace lodestar
