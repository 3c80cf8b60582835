// The first symbols of a piece under byte-level BPE.
#pragma once

#include "code_map.hpp"
#include "junctions.hpp"
#include "merging.hpp"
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

    // Appends the symbols, in as many rows as no merge can cross. False if a byte has no token.
    bool write(string_view piece, Buffer<u32>& symbols, Buffer<Row>& rows) const;

    // False only if no token has these bytes, which lie in a Buffer.
    bool may_be_token(string_view piece) const {
        const auto [word, bits] = filter_bits(piece);
        return (filter_[word] & bits) == bits;
    }

private:
    std::pair<size_t, u64> filter_bits(string_view bytes) const {
        const u64 hash = TextHead(bytes).hash(bytes.size());
        const auto bit = [&](int from) { return u64{1} << (hash >> from & 63); };
        return {hash >> 24 & (filter_.size() - 1), bit(58) | bit(52) | bit(46)};
    }

    void add_head(u32 token, u8 first, u8 second, u32 first_use, const MergeTable& table);
    u32 rank_to_build(string_view character, u32 token, const MergeTable& table) const;

    std::array<u32, 256> byte_ids_;
    // The token of a character, or of all but its last byte; and above it, the highest rank among
    // the merges that build that token.
    CodeMap<u64> characters_{~u64{0}};
    // The lowest rank that joins an unfinished character to a byte: by the byte before it and its
    // lead byte, and by its last byte and the byte after it.
    std::vector<u32> claims_head_, claims_tail_;
    Junctions junctions_;
    std::vector<u64> filter_;  // a Bloom filter of the tokens
};

}  // namespace lodestar
