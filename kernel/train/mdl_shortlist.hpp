// Finds the pairs that would shorten the description most, were the corpus one document.
//
// Every merge changes every pair's score, but a bound on its gain lasts: the gain falls as the
// corpus shortens, and rises only when the pair's count changes or one of its tokens gets rarer.
// So pairs wait in a heap by a bound that holds until a token has lost an eighth of its uses, and
// rare pairs stay out of the heap for as long as their count alone rules them out.
#pragma once

#include <limits>
#include <queue>

#include "train/mdl_counts.hpp"

namespace lodestar::train {

struct MdlPair {
    static constexpr Nats kUnqueued = std::numeric_limits<Nats>::min();

    u32 left, right;
    u32 count = 0;      // overlaps included
    u32 listed = 0;     // how many positions it has in the index, stale ones included
    u32 heirs[2] = {};  // what it last became, when its right token was merged, and when its left
    Tally* tally = nullptr;   // while it is on the shortlist, or lately was
    size_t first_listed = 0;  // where its positions begin
    Nats bound = kUnqueued;   // its key in the heap
    bool barred = false, awake = false;
};

class Shortlist {
public:
    Shortlist(Buffer<MdlPair>& pairs, const DocumentCounts& counts)
        : pairs_(pairs), counts_(counts) {}

    // Call for each token that is new or has lost uses, then for each pair whose count changed.
    void review_token(u32 token);
    void review_pair(u32 pair);

    // The lowest scores first; ties go to the smallest tokens.
    std::vector<u32> lowest(size_t count);

private:
    Nats score(const MdlPair& pair) const;
    // ln (K + V), rounded up.
    Nats log_tokens() const {
        return Nats(std::log(double(counts_.tokens() + counts_.in_use())) * 0x1p24) + 1;
    }
    Nats bound(const MdlPair& pair) const;
    Nats bound_of_sleepers() const;
    void wake_more();

    const LogFactorial& log_ = log_factorials();
    Buffer<MdlPair>& pairs_;
    const DocumentCounts& counts_;
    std::priority_queue<std::pair<Nats, u32>> heap_;
    std::vector<u64> floors_;                 // by token: no more than its uses
    std::vector<std::vector<u32>> partners_;  // by token: its pairs that are awake
    u64 cutoff_ = u64{1} << 32;               // a pair this frequent is awake
};

}  // namespace lodestar::train
