#include "train/pair_queue.hpp"

#include <cmath>

namespace lodestar::train {
namespace {

double x_log_x(double x) { return x > 0 ? x * std::log(x) : 0; }

u64 a_little_below(u64 count) { return count - count / 256; }

}  // namespace

u64 count_at_rank(const std::vector<Pair>& pairs, size_t keep) {
    if (pairs.size() <= keep) return 0;
    std::vector<u64> counts;
    counts.reserve(pairs.size());
    for (const Pair& pair : pairs) counts.push_back(pair.count);
    std::nth_element(counts.begin(), counts.begin() + (keep - 1), counts.end(), std::greater<>());
    return counts[keep - 1];
}

PairQueue::PairQueue(std::vector<Pair> pairs, u64 floor, std::vector<u64> symbol_counts)
    : floor_(floor), counts_(std::move(symbol_counts)), pairs_of_(counts_.size()) {
    for (u64 count : counts_) {
        total_ += count;
        assumed_.push_back(a_little_below(count));
    }
    if (!by_likelihood()) gate_ = ~u64{0};
    refill(std::move(pairs));
}

void PairQueue::refill(std::vector<Pair> pairs) {
    pairs_.clear();
    heap_.clear();
    indices_ = {};
    for (const Pair& pair : pairs)
        if (pair.count >= floor_) add(pair);
}

void PairQueue::trim(size_t keep) {
    floor_ = std::max(floor_, count_at_rank(pairs_, keep));
    refill(std::move(pairs_));
}

void PairQueue::add(const Pair& pair) {
    u32 index = indices_[pair.key] = static_cast<u32>(pairs_.size());
    pairs_.push_back(pair);
    push(index);
    if (by_likelihood())
        for (u32 symbol : {left_of(pair.key), right_of(pair.key)})
            pairs_of_[symbol].push_back(index);
}

double PairQueue::score(const Pair& pair, const std::vector<u64>& counts) const {
    double m = static_cast<double>(pair.count), n = static_cast<double>(total_);
    if (!by_likelihood()) return m;
    double a = static_cast<double>(counts[left_of(pair.key)]);
    double b = static_cast<double>(counts[right_of(pair.key)]);
    double parts = left_of(pair.key) == right_of(pair.key)
                       ? x_log_x(a - 2 * m) - x_log_x(a)
                       : (x_log_x(a - m) - x_log_x(a)) + (x_log_x(b - m) - x_log_x(b));
    return parts + x_log_x(m) + (x_log_x(n) - x_log_x(n - m));
}

double PairQueue::bound(const Pair& pair) const {
    double rounding = by_likelihood() ? static_cast<double>(total_) * 1e-13 : 0;
    return score(pair, assumed_) + rounding;
}

void PairQueue::push(u32 index) {
    Pair& pair = pairs_[index];
    if (pair.count < gate_) {
        most_waiting_ = std::max(most_waiting_, pair.count);
        return;
    }
    heap_.push_back({pair.queued = bound(pair), pair.key, index});
    std::push_heap(heap_.begin(), heap_.end());
}

u32 PairQueue::best_in_heap() {
    Item best = {0, 0, kNone};
    passed_.clear();
    while (!heap_.empty() && best < heap_.front()) {
        std::pop_heap(heap_.begin(), heap_.end());
        Item item = heap_.back();
        heap_.pop_back();
        Pair& pair = pairs_[item.index];
        if (pair.count < std::max(floor_, gate_) || pair.queued != item.score) continue;
        pair.queued = -1;
        passed_.push_back(item.index);
        item.score = score(pair, counts_);
        if (item.score > 0) best = std::max(best, item);
    }
    for (u32 index : passed_)
        if (index != best.index) push(index);
    return best.index;
}

void PairQueue::lower_gate() {
    gate_ = std::min(std::exchange(most_waiting_, 0), gate_) / 3 * 2;
    for (u32 index = 0; index < pairs_.size(); ++index)
        if (pairs_[index].count >= floor_) push(index);
}

std::optional<Pair> PairQueue::take() {
    u32 best;
    while ((best = best_in_heap()) == kNone && gate_ > floor_) lower_gate();
    if (best == kNone) return std::nullopt;
    Pair taken = pairs_[best];
    pairs_[best].count = 0;
    return taken;
}

void PairQueue::merged(u64 key, u32 product, u64 count) {
    if (!by_likelihood()) return;
    counts_.resize(product + 1);
    assumed_.resize(product + 1);
    pairs_of_.resize(product + 1);
    counts_[product] = count;
    assumed_[product] = a_little_below(count);
    total_ -= count;
    for (u32 symbol : {left_of(key), right_of(key)}) {
        if ((counts_[symbol] -= count) >= assumed_[symbol]) continue;
        assumed_[symbol] = a_little_below(counts_[symbol]);
        std::erase_if(pairs_of_[symbol], [&](u32 index) { return pairs_[index].count < floor_; });
        for (u32 index : pairs_of_[symbol])
            if (bound(pairs_[index]) > pairs_[index].queued) push(index);
    }
    if (heap_.size() > 4 * pairs_.size()) {
        std::erase_if(heap_, [&](Item item) { return pairs_[item.index].queued != item.score; });
        std::make_heap(heap_.begin(), heap_.end());
    }
}

}  // namespace lodestar::train
