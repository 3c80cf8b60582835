// The merge list of an encoder that joins any two neighbours that spell a token.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

#include "utf8.hpp"
#include "vocabulary.hpp"

namespace lodestar {

// Merges a token's own characters, lowest rank first and leftmost on ties, down to two parts.
class Halver {
public:
    // `ranks` is by id.
    Halver(const Vocabulary& tokens, std::span<const double> ranks)
        : tokens_(tokens), ranks_(ranks) {}

    // The size of the left part, or 0 if no merge makes the token.
    u32 left_size(string_view token) {
        token_ = token;
        if (token.size() <= kShort) return short_left_size();
        const u32 size = u32(token.size());
        after_.assign(size + 1, kNone);
        before_.assign(size + 1, kNone);
        queue_.clear();
        size_t parts = 0;
        for (u32 at = 0; at < size; at = after_[at], ++parts) {
            after_[at] = at + u32(utf8::length(token[at]));
            before_[after_[at]] = at;
            offer(before_[at], after_[at]);
        }
        while (parts > 2 && !queue_.empty()) {
            std::pop_heap(queue_.begin(), queue_.end(), std::greater<>());
            const auto [rank, start, end] = queue_.back();
            queue_.pop_back();
            const u32 middle = after_[start];
            if (middle >= end || after_[middle] != end) continue;
            after_[start] = end;
            after_[middle] = kNone;
            before_[end] = start;
            --parts;
            offer(before_[start], end);
            offer(start, after_[end]);
        }
        return parts == 2 ? after_[0] : 0;
    }

private:
    static constexpr u32 kShort = 32;
    static constexpr double kNever = std::numeric_limits<double>::infinity();

    // The same, by scanning for the lowest rank, which for few parts is quicker than a heap.
    u32 short_left_size() const {
        u32 starts[kShort + 1], parts = 0;
        for (u32 at = 0; at < token_.size(); at += u32(utf8::length(token_[at])))
            starts[parts++] = at;
        starts[parts] = u32(token_.size());
        double joins[kShort];
        const auto rank_join = [&](u32 at) {
            const u32 id = tokens_.find(token_.substr(starts[at], starts[at + 2] - starts[at]));
            joins[at] = id == kNone ? kNever : ranks_[id];
        };
        if (parts < 2) return 0;
        if (parts == 2) return starts[1];
        for (u32 at = 0; at + 1 < parts; ++at) rank_join(at);
        while (true) {
            const u32 at = u32(std::min_element(joins, joins + parts - 1) - joins);
            if (joins[at] == kNever) return 0;
            --parts;
            for (u32 next = at + 1; next <= parts; ++next) starts[next] = starts[next + 1];
            if (parts == 2) return starts[1];
            for (u32 next = at + 1; next + 1 < parts; ++next) joins[next] = joins[next + 1];
            if (at) rank_join(at - 1);
            if (at + 1 < parts) rank_join(at);
        }
    }

    void offer(u32 start, u32 end) {
        if (start == kNone || end == kNone) return;
        const u32 id = tokens_.find(token_.substr(start, end - start));
        if (id == kNone) return;
        queue_.emplace_back(ranks_[id], start, end);
        std::push_heap(queue_.begin(), queue_.end(), std::greater<>());
    }

    const Vocabulary& tokens_;
    std::span<const double> ranks_;
    string_view token_;
    // By the byte at which a part begins: where the next one does, and the one before.
    std::vector<u32> after_, before_;
    std::vector<std::tuple<double, u32, u32>> queue_;
};

}  // namespace lodestar
