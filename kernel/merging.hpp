// Applies merges to a row of symbols: the lowest rank first, the leftmost on ties.
//
// Each function works in place on `symbols` and then calls `keep(position)`, in order, for each
// position where a token begins.
#pragma once

#include <map>
#include <queue>

#include "interrupt.hpp"
#include "merge_table.hpp"

namespace lodestar {

constexpr u32 kShortRow = 64;

// For up to kShortRow symbols, a scan for the lowest rank is quicker than any queue.
template <class Keep>
void merge_short(const MergeTable& table, u32* symbols, u32 count, Keep keep) {
    constexpr u32 kNoMerge = MergeTable::kNoRank << 6;
    u32 candidates[kShortRow];  // rank, then position
    const auto consider = [&](u32 left, u32 right) {
        candidates[left] = table.rank(symbols[left], symbols[right]) << 6 | left;
    };
    for (u32 at = 0; at + 1 < count; ++at) consider(at, at + 1);

    u64 alive = count == 64 ? ~u64{0} : (u64{1} << count) - 1;
    for (;;) {
        u32 best = kNoMerge;
#pragma GCC unroll 1
        for (u32 at = 0; at + 1 < count; ++at) best = std::min(best, candidates[at]);
        if (best == kNoMerge) break;

        const u32 left = best & 63;
        const u64 earlier = alive & ((u64{1} << left) - 1);
        u64 later = alive & (~u64{1} << left);
        const u32 right = u32(std::countr_zero(later));
        alive ^= u64{1} << right;
        later &= later - 1;
        symbols[left] = table.result(best >> 6);
        candidates[left] = candidates[right] = kNoMerge;
        if (later) consider(left, u32(std::countr_zero(later)));
        if (earlier) consider(u32(63 - std::countl_zero(earlier)), left);
    }
    for (; alive; alive &= alive - 1) keep(u32(std::countr_zero(alive)));
}

// Candidates, as rank then position, lowest first. A heap of millions would miss the processor's
// caches at every step, so with `in_batches` each rank waits in a list of its own, which is sorted
// when its turn comes. The heap then holds only what arrives after its rank's turn has begun.
class MergeQueue {
public:
    explicit MergeQueue(bool in_batches) : begun_(in_batches ? 0 : kNone) {}

    void push(u32 rank, u32 position) {
        if (rank <= begun_) return heap_.push(u64{rank} << 32 | position);
        waiting_[rank].push_back(position);
    }

    bool pop(u32& rank, u32& position) {
        if (next_ == batch_.size() && heap_.empty() && !begin_batch()) return false;
        u64 lowest = next_ < batch_.size() ? u64{begun_} << 32 | batch_[next_] : ~u64{0};
        if (!heap_.empty() && heap_.top() < lowest) {
            lowest = heap_.top();
            heap_.pop();
        } else {
            ++next_;
        }
        rank = u32(lowest >> 32);
        position = u32(lowest);
        return true;
    }

private:
    bool begin_batch() {
        if (waiting_.empty()) return false;
        auto lowest = waiting_.extract(waiting_.begin());
        begun_ = lowest.key();
        batch_ = std::move(lowest.mapped());
        if (!std::is_sorted(batch_.begin(), batch_.end())) std::sort(batch_.begin(), batch_.end());
        next_ = 0;
        return true;
    }

    std::priority_queue<u64, std::vector<u64>, std::greater<>> heap_;
    std::map<u32, std::vector<u32>> waiting_;
    std::vector<u32> batch_;
    size_t next_ = 0;
    u32 begun_;
};

// BPE dropout's coin, from splitmix64.
struct Dropout {
    double probability;
    u64& state;

    bool sets_aside() {
        if (probability <= 0) return false;
        u64 bits = state += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        return double((bits ^ bits >> 31) >> 11) * 0x1p-53 < probability;
    }
};

template <class Keep>
void merge_long(const MergeTable& table, u32* symbols, u32 count, Dropout dropout, Pulse& pulse,
                Keep keep) {
    struct Link {
        u32 previous, next, rank;  // the rank of the pair that begins here
    };
    const Table<Link> links(count);
    MergeQueue queue(count > 4096);
    const auto consider = [&](u32 left) {
        Link& link = links[left];
        link.rank =
            link.next < count ? table.rank(symbols[left], symbols[link.next]) : MergeTable::kNoRank;
        if (link.rank != MergeTable::kNoRank) queue.push(link.rank, left);
    };
    for (u32 at = 0; at < count; ++at) {
        links[at] = {at - 1, at + 1, 0};
        consider(at);
    }

    std::vector<std::pair<u32, u32>> set_aside;
    for (u32 rank, left; queue.pop(rank, left);) {
        pulse.add(4);
        if (dropout.sets_aside()) {
            set_aside.emplace_back(rank, left);
            continue;
        }
        for (const auto& [old_rank, position] : set_aside) queue.push(old_rank, position);
        set_aside.clear();

        Link& link = links[left];
        if (link.rank != rank) continue;
        symbols[left] = table.result(rank);
        links[link.next].rank = MergeTable::kNoRank;
        link.next = links[link.next].next;
        if (link.next < count) links[link.next].previous = left;
        if (link.previous != kNone) consider(link.previous);
        consider(left);
    }
    for (u32 at = 0; at < count; at = links[at].next) keep(at);
}

}  // namespace lodestar
