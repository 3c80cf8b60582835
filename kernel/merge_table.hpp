// The rank of each pair of ids that merges, and what the merge makes.
#pragma once

#include <bit>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "hash.hpp"
#include "simd/simd.hpp"

namespace lodestar {

struct Merge {
    u32 left, right, result;
};

// A pair's key is scrambled one to one. Its top bits pick a bucket and its low 32 are the tag, so
// the two together are the whole key and a look-up reads one cache line, with no branch to guess.
class MergeTable {
public:
    static constexpr u32 kNoRank = (1u << 26) - 1;
    // Pairs of ids below this, as those of single bytes usually are, are also kept in a grid.
    static constexpr u32 kLowIds = 256;

    MergeTable(std::span<const Merge> merges, u32 id_bound)
        : id_bits_(std::max<u16>(16, u16(std::bit_width(id_bound - (id_bound > 0))))),
          scale_(kMultiplier << (64 - 2 * id_bits_)) {
        const int bucket_bits =
            std::max({1, 2 * id_bits_ - 32, int(std::bit_width(merges.size() / 4))});
        shift_ = u16(64 - bucket_bits);
        buckets_ = Table<Bucket>(size_t{1} << bucket_bits);
        ranks_ = choose_ranks(merges);
        for (size_t at = 0; at < merges.size(); ++at) {
            if (at + 16 < merges.size()) fetch(key(merges[at + 16].left, merges[at + 16].right));
            insert(key(merges[at].left, merges[at].right), ranks_[at]);
            if ((merges[at].left | merges[at].right) < kLowIds)
                low_ranks_[merges[at].left * kLowIds + merges[at].right] = ~ranks_[at] & kNoRank;
        }
    }

    // The rank of the merge at this place in the list.
    u32 rank_at(size_t place) const { return ranks_[place]; }

    u64 key(u32 left, u32 right) const { return (u64{left} << id_bits_ | right) * scale_; }

    u32 low_rank(u32 left, u32 right) const { return low_ranks_[left * kLowIds + right] ^ kNoRank; }
    u32 rank(u32 left, u32 right) const { return rank(key(left, right)); }
    u32 rank(u64 key) const {
        const Bucket& bucket = buckets_[key >> shift_];
        const u32 tag = tag_of(key);
        u32 found = 0;
#pragma GCC unroll 1
        for (int at = 0; at < kSlots; ++at)
            found |= bucket.ranks[at] & -u32(bucket.tags[at] == tag);
        if (bucket.ranks[kSlots - 1] & kOverflowed) [[unlikely]]
            if (!found) return overflow_rank(key);
        return ~found & kNoRank;
    }

#ifdef LODESTAR_SIMD
    LODESTAR_SIMD u32 rank_with_vectors(u64 key) const {
        const Bucket& bucket = buckets_[key >> shift_];
        // Slots fill in order, so an empty one whose tag happens to match comes after the real one.
        const u32 slot = simd::find_among_eight(bucket.tags, tag_of(key));
        const u32 found = bucket.ranks[slot % kSlots] & ((slot >> 5) - 1);
        if (bucket.ranks[kSlots - 1] & kOverflowed) [[unlikely]]
            if (!found) return overflow_rank(key);
        return ~found & kNoRank;
    }
#endif

    u32 result(u32 rank) const { return results_.empty() ? rank >> tie_bits() : results_[rank]; }
    void fetch(u64 key) const { prefetch(&buckets_[key >> shift_]); }
    void fetch_result(u32 rank) const {
        if (!results_.empty()) prefetch(&results_[rank]);
    }

private:
    static constexpr int kSlots = 8;
    static constexpr u32 kOverflowed = 1u << 31;

    // Ranks are stored complemented, so that an empty slot reads as kNoRank.
    struct Bucket {
        u32 tags[kSlots], ranks[kSlots];
    };

    // Seeded, unlike the keys, so that no file can be made to collide here as well.
    struct OverflowHash {
        size_t operator()(u64 key) const {
            return size_t(hash_bytes({reinterpret_cast<const char*>(&key), sizeof key}));
        }
    };

    int tie_bits() const { return 26 - id_bits_; }

    // A rank only orders the merges. Where their results never fall, as in a vocabulary that was
    // numbered while it was trained, the rank can be the result followed by a count of the ties,
    // which spares a load. Otherwise it is the place in the list.
    std::vector<u32> choose_ranks(std::span<const Merge> merges) {
        std::vector<u32> ranks;
        ranks.reserve(merges.size());
        for (const Merge& merge : merges) {
            const u32 rank =
                std::max(merge.result << tie_bits(), ranks.empty() ? 0 : ranks.back() + 1);
            if (rank >> tie_bits() != merge.result || rank == kNoRank) break;
            ranks.push_back(rank);
        }
        if (ranks.size() == merges.size()) return ranks;
        ranks.resize(merges.size());
        std::iota(ranks.begin(), ranks.end(), 0u);
        for (const Merge& merge : merges) results_.push_back(merge.result);
        return ranks;
    }

    u32 tag_of(u64 key) const { return u32(key >> (64 - 2 * id_bits_)); }

    [[gnu::noinline]] u32 overflow_rank(u64 key) const {
        const auto found = overflow_.find(key);
        return found == overflow_.end() ? kNoRank : found->second;
    }

    // A repeated pair takes its last rank.
    void insert(u64 key, u32 rank) {
        Bucket& bucket = buckets_[key >> shift_];
        for (int at = 0; at < kSlots; ++at) {
            if (bucket.ranks[at] && bucket.tags[at] != tag_of(key)) continue;
            bucket.tags[at] = tag_of(key);
            bucket.ranks[at] = (bucket.ranks[at] & kOverflowed) | (~rank & kNoRank);
            return;
        }
        bucket.ranks[kSlots - 1] |= kOverflowed;
        overflow_[key] = rank;
    }

    u16 id_bits_, shift_;  // not ints, which a store to an id might change
    u64 scale_;
    Table<Bucket> buckets_;
    Table<u32> low_ranks_{kLowIds * kLowIds};
    std::unordered_map<u64, u32, OverflowHash> overflow_;
    std::vector<u32> ranks_, results_;
};

}  // namespace lodestar
