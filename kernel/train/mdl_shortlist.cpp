#include "train/mdl_shortlist.hpp"

#include <tuple>

namespace lodestar::train {
namespace {

// Far more than rounding can move a score.
constexpr Nats kSlack = 1 << 14;

}  // namespace

Nats Shortlist::score(const MdlPair& pair) const {
    const u64 m = pair.count, lefts = counts_.uses(pair.left), rights = counts_.uses(pair.right);
    const u64 tokens = counts_.tokens(), before = counts_.in_use();
    const u64 after = before + 1 - (lefts == m) - (rights == m);
    return log_.falling(tokens - m + after - 1, tokens - m) -
           log_.falling(tokens + before - 1, tokens) + log_.falling(lefts, m) +
           log_.falling(rights, m) - log_(m);
}

// A bound on the gain less ln V, the one term of it that grows as training goes on.
Nats Shortlist::bound(const MdlPair& pair) const {
    const u64 m = pair.count;
    const u64 lefts = std::max(floors_[pair.left], m), rights = std::max(floors_[pair.right], m);
    return Nats(m - 1 + (lefts == m) + (rights == m)) * log_tokens() - log_.falling(lefts, m) -
           log_.falling(rights, m) + log_(m);
}

// The best case: the pair is just under the cutoff, and its tokens occur nowhere else.
Nats Shortlist::bound_of_sleepers() const {
    const u64 m = std::min(cutoff_ - 1, counts_.tokens());
    return Nats(m + 1) * log_tokens() - log_(m);
}

void Shortlist::review_token(u32 token) {
    const u64 uses = counts_.uses(token);
    if (token == floors_.size()) {
        floors_.push_back(uses - uses / 8);
        partners_.emplace_back();
    } else if (uses < floors_[token]) {
        floors_[token] = uses - uses / 8;
        std::erase_if(partners_[token], [&](u32 pair) { return !pairs_[pair].count; });
        for (const u32 pair : partners_[token]) review_pair(pair);
    }
}

void Shortlist::review_pair(u32 index) {
    MdlPair& pair = pairs_[index];
    if (pair.barred || !pair.count || (!pair.awake && pair.count < cutoff_)) return;
    if (!pair.awake) {
        pair.awake = true;
        partners_[pair.left].push_back(index);
        partners_[pair.right].push_back(index);
    }
    if (const Nats key = bound(pair); key > pair.bound) heap_.emplace(pair.bound = key, index);
}

void Shortlist::wake_more() {
    cutoff_ /= 2;
    for (u32 index = 0; index < pairs_.size(); ++index)
        if (!pairs_[index].awake) review_pair(index);
}

std::vector<u32> Shortlist::lowest(size_t count) {
    std::priority_queue<std::tuple<Nats, u32, u32, u32>> best;  // the worst of them on top
    std::vector<u32> popped;
    const Nats margin = log_.falling(counts_.in_use(), 1) + kSlack;
    const auto could_enter = [&](Nats key) {
        return best.size() < count || key + margin >= -std::get<0>(best.top());
    };
    for (;;) {
        if (heap_.empty() || !could_enter(heap_.top().first)) {
            if (cutoff_ == 1 || !could_enter(bound_of_sleepers())) break;
            wake_more();
            continue;
        }
        const auto [key, index] = heap_.top();
        heap_.pop();
        MdlPair& pair = pairs_[index];
        if (key != pair.bound || pair.barred || !pair.count) continue;
        pair.bound = MdlPair::kUnqueued;
        popped.push_back(index);
        best.emplace(score(pair), pair.left, pair.right, index);
        if (best.size() > count) best.pop();
    }
    for (const u32 index : popped) review_pair(index);
    std::vector<u32> found(best.size());
    for (; !best.empty(); best.pop()) found[best.size() - 1] = std::get<3>(best.top());
    return found;
}

}  // namespace lodestar::train
