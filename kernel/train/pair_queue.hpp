// The pairs that may be merged next, and which of them is best.
#pragma once

#include <optional>

#include "train/support.hpp"

namespace lodestar::train {

struct Pair {
    u64 key;
    u64 count;   // weighted by the words' counts
    u64 places;  // where its positions begin in the trainer's list
    u32 size;    // how many positions; some may have gone stale
    double queued = 0;
};

// Holds every pair that occurs at least `floor` times. The heap is lazy: an entry's key is an
// upper bound on its pair's score, which is the count, or else the gain in likelihood.
class PairQueue {
public:
    // `symbol_counts` is empty to rank by frequency.
    PairQueue(std::vector<Pair> pairs, u64 floor, std::vector<u64> symbol_counts);

    void add(const Pair& pair);
    void expect(u64 key) const { indices_.expect(key); }
    void subtract(u64 key, u64 count) {
        if (u32* index = indices_.find(key))
            pairs_[*index].count -= std::min(count, pairs_[*index].count);
    }

    // Removes the best pair; ties go to the smallest key.
    std::optional<Pair> take();

    // Tells the queue that a merge turned `count` occurrences of `key` into `product`.
    // Call it before adding the product's pairs.
    void merged(u64 key, u32 product, u64 count);

    // Raises the floor so that about `keep` pairs remain.
    void trim(size_t keep);

    u64 floor() const { return floor_; }
    size_t size() const { return pairs_.size(); }

private:
    struct Item {
        double score;
        u64 key;
        u32 index;
        bool operator<(const Item& other) const {
            return score != other.score ? score < other.score : key > other.key;
        }
    };

    bool by_likelihood() const { return !counts_.empty(); }
    double score(const Pair& pair, const std::vector<u64>& counts) const;
    double bound(const Pair& pair) const;
    void push(u32 index);
    u32 best_in_heap();
    void lower_gate();
    void refill(std::vector<Pair> pairs);

    std::vector<Pair> pairs_;
    PairMap<u32> indices_;
    std::vector<Item> heap_;
    std::vector<u32> passed_;
    u64 floor_;
    // Rarer pairs wait outside the heap, which stays small, until it has none above this count.
    u64 gate_ = 0, most_waiting_ = 0;

    // A gain rises as its symbols get rarer, so bounds assume counts a little lower than the true
    // ones, and a symbol's pairs are queued anew only when its count falls below that.
    std::vector<u64> counts_, assumed_;
    std::vector<std::vector<u32>> pairs_of_;
    u64 total_ = 0;
};

// The count of the pair that ranks `keep`-th, or 0 if there are no more pairs than that.
u64 count_at_rank(const std::vector<Pair>& pairs, size_t keep);

}  // namespace lodestar::train
