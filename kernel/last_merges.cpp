#include "last_merges.hpp"

#include <functional>
#include <tuple>

#include "json_tables.hpp"
#include "utf8.hpp"

namespace lodestar {
namespace {

constexpr u32 kNoLevel = 1 << Vocabulary::kIdBits;

bool is_character(string_view text) { return text.size() == size_t(utf8::length(text[0])); }

// Ranks as small numbers, in the same order.
class Levels {
public:
    Levels(const Vocabulary& tokens, std::span<const double> ranks, std::span<const u32> order)
        : tokens_(tokens), levels_(ranks.size() + 1, kNoLevel) {
        for (u32 at = 0, level = 0; at < order.size(); ++at) {
            level += at && ranks[order[at]] != ranks[order[at - 1]];
            levels_[order[at]] = level;
        }
    }

    Vocabulary::Key fetch(string_view text) const { return tokens_.fetch(text); }
    u32 of(const Vocabulary::Key& key) const {
        return levels_[std::min<size_t>(tokens_.find_key(key), levels_.size() - 1)];
    }

private:
    const Vocabulary& tokens_;
    std::vector<u32> levels_;
};

// Halves short tokens by scanning for the lowest level. Each merge waits for two look-ups in a
// large table, so a group of tokens advances in step and their waits overlap.
class HalvingGroup {
public:
    static constexpr u32 kMostBytes = 63;

    explicit HalvingGroup(const Levels& levels) : levels_(levels) {}

    // By the end of `finish`, `cut` is the size of the left half, if a merge makes the token.
    void add(string_view token, u32& cut) {
        Row& row = *(active_[size_] = &rows_[size_]);
        row.token = token;
        row.cut = &cut;
        row.bounds = u64{1} << token.size();
        for (u32 at = 0; at < token.size(); ++at) row.bounds |= u64{u8(token[at]) >> 6 != 2} << at;
        if (is_halved(row)) return;
        std::ranges::fill(row.joins, kNone);
        for (u64 left = inner_bounds(row); left; left &= left - 1) ask(row, lowest(left));
        if (++size_ == kRows) finish();
    }

    void finish() {
        while (size_) {
            for (const Question& asked : std::span(questions_, std::exchange(asked_, 0)))
                *asked.join |= levels_.of(asked.key) << 6;
            for (Row* row : std::span(active_, std::exchange(size_, 0)))
                if (merge(*row)) active_[size_++] = row;
        }
    }

private:
    static constexpr u32 kRows = 16;

    struct Row {
        string_view token;
        u32* cut;
        u64 bounds;                 // a bit for each byte at which a part begins or ends
        u32 joins[kMostBytes + 1];  // for each inner bound: the level of joining there, the bound
    };
    struct Question {
        Vocabulary::Key key;
        u32* join;
    };

    static u32 lowest(u64 bits) { return u32(std::countr_zero(bits)); }
    static u64 inner_bounds(const Row& row) {
        return row.bounds ^ 1 ^ u64 { 1 } << row.token.size();
    }
    static u32 before(const Row& row, u32 bound) {
        return u32(std::bit_width(row.bounds & ((u64{1} << bound) - 1))) - 1;
    }
    static u32 after(const Row& row, u32 bound) { return lowest(row.bounds & ~u64{1} << bound); }

    static bool is_halved(const Row& row) {
        const u64 inner = inner_bounds(row);
        if (inner & (inner - 1)) return false;
        *row.cut = lowest(inner);
        return true;
    }

    void ask(Row& row, u32 bound) {
        const char* const text = row.token.data();
        row.joins[bound] = bound;
        questions_[asked_++] = {
            levels_.fetch({text + before(row, bound), text + after(row, bound)}),
            &row.joins[bound]};
    }

    // Makes the row's next merge. False once there is no more to do.
    bool merge(Row& row) {
        u32 best = kNone;
        for (u32 at = 1; at < row.token.size(); ++at) best = std::min(best, row.joins[at]);
        if (best >> 6 >= kNoLevel) return false;
        const u32 bound = best & 63;
        row.bounds ^= u64{1} << bound;
        row.joins[bound] = kNone;
        if (is_halved(row)) return false;
        if (const u32 start = before(row, bound)) ask(row, start);
        if (const u32 end = after(row, bound); end < row.token.size()) ask(row, end);
        return true;
    }

    const Levels& levels_;
    Row rows_[kRows];
    Row* active_[kRows];
    Question questions_[kRows * kMostBytes];
    size_t size_ = 0, asked_ = 0;
};

// The size of a token's left half, or 0, by a heap: for a token of any length.
u32 left_size(string_view token, const Levels& levels) {
    const u32 size = u32(token.size());
    // By the byte at which a part begins: where the next one does, and the one before.
    std::vector<u32> after(size + 1, kNone), before(size + 1, kNone);
    std::vector<std::tuple<u32, u32, u32>> queue;
    const auto offer = [&](u32 start, u32 end) {
        if (start == kNone || end == kNone) return;
        const u32 level = levels.of(token.substr(start, end - start));
        if (level == kNoLevel) return;
        queue.emplace_back(level, start, end);
        std::push_heap(queue.begin(), queue.end(), std::greater<>());
    };
    size_t parts = 0;
    for (u32 at = 0; at < size; at = after[at], ++parts) {
        after[at] = at + u32(utf8::length(token[at]));
        before[after[at]] = at;
        offer(before[at], after[at]);
    }
    while (parts > 2 && !queue.empty()) {
        std::pop_heap(queue.begin(), queue.end(), std::greater<>());
        const auto [level, start, end] = queue.back();
        queue.pop_back();
        const u32 middle = after[start];
        if (middle >= end || after[middle] != end) continue;
        after[start] = end;
        after[middle] = kNone;
        before[end] = start;
        --parts;
        offer(before[start], end);
        offer(start, after[end]);
    }
    return parts == 2 ? after[0] : 0;
}

// The ids that a merge may make, in the order of the list.
std::vector<u32> products_in_order(const Vocabulary& tokens, std::span<const double> ranks) {
    std::vector<u32> order;
    for (u32 id = 0; id < ranks.size(); ++id) {
        if (!tokens.has(id) || ranks[id] == kNever || tokens.token(id).empty()) continue;
        if (!is_character(tokens.token(id))) order.push_back(id);
    }
    const auto characters = [&](u32 id) {
        return std::ranges::count_if(tokens.token(id), [](u8 byte) { return byte >> 6 != 2; });
    };
    const auto precedes = [&](u32 one, u32 other) {
        return ranks[one] != ranks[other] ? ranks[one] < ranks[other]
                                          : characters(one) > characters(other);
    };
    if (!std::ranges::is_sorted(order, precedes)) std::ranges::stable_sort(order, precedes);
    return order;
}

std::vector<u32> left_sizes(const Vocabulary& tokens, std::span<const u32> ids,
                            const Levels& levels) {
    std::vector<u32> cuts(ids.size());
    HalvingGroup group(levels);
    for (size_t at = 0; at < ids.size(); ++at) {
        const string_view token = tokens.token(ids[at]);
        if (token.size() <= HalvingGroup::kMostBytes)
            group.add(token, cuts[at]);
        else
            cuts[at] = left_size(token, levels);
    }
    group.finish();
    return cuts;
}

std::vector<u32> tied_places(const Ids& products, std::span<const double> ranks) {
    std::vector<u32> places;
    const auto follows_equal = [&](size_t at) {
        return at && at < products.size() && ranks[products[at]] == ranks[products[at - 1]];
    };
    for (u32 at = 0; at < products.size(); ++at)
        if (follows_equal(at) || follows_equal(at + 1)) places.push_back(at);
    return places;
}

}  // namespace

LastMerges last_merges(const Vocabulary& tokens, std::span<const double> ranks) {
    const std::vector<u32> order = products_in_order(tokens, ranks);
    const std::vector<u32> cuts = left_sizes(tokens, order, Levels(tokens, ranks, order));
    LastMerges merges;
    for (size_t at = 0; at < order.size(); ++at) {
        if (!cuts[at]) continue;
        const string_view token = tokens.token(order[at]);
        for (const string_view half : {token.substr(0, cuts[at]), token.substr(cuts[at])}) {
            merges.packed.append_short(half.data(), half.size());
            merges.packed.push(kSeparator);
            if (is_character(half) && tokens.find(half) == kNone) merges.joins_tokens = false;
        }
        merges.products.push(order[at]);
    }
    merges.tied = tied_places(merges.products, ranks);
    return merges;
}

Bytes all_merges(const Vocabulary& tokens) {
    Bytes packed;
    std::vector<Vocabulary::Key> lefts;
    for (u32 id = 0; id < tokens.id_bound(); ++id) {
        const string_view token = tokens.has(id) ? tokens.token(id) : "";
        lefts.clear();
        for (size_t at = 1; at < token.size(); ++at)
            if (u8(token[at]) >> 6 != 2) lefts.push_back(tokens.fetch(token.substr(0, at)));
        for (const Vocabulary::Key& left : lefts) {
            const string_view right = token.substr(left.text.size());
            if (tokens.find_key(left) == kNone || tokens.find(right) == kNone) continue;
            for (const string_view half : {left.text, right}) {
                packed.append_short(half.data(), half.size());
                packed.push(kSeparator);
            }
        }
    }
    return packed;
}

}  // namespace lodestar
