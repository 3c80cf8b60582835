#include "train/mdl.hpp"

#include <stdexcept>

#include "utf8.hpp"

namespace lodestar::train {
namespace {

constexpr u32 kCodePoints = 0x110000;
constexpr size_t kMostPositions = size_t{1} << 31;
// A pair often returns to the shortlist, so its tally is kept for this many merges.
constexpr size_t kTallyLife = 32;

}  // namespace

Description::Description(const WordSource& source, std::span<const string_view> documents,
                         u32 max_length, bool pooled, const Pulse& pulse)
    : max_length_(max_length),
      alphabet_(read(source, documents, pulse)),
      lengths_(alphabet_.size(), 1),
      counts_(alphabet_.size()) {
    count_documents(pooled, pulse);
    index_pairs(pulse);
    for (u32 token = 0; token < alphabet_.size(); ++token) shortlist_.review_token(token);
}

// Fills the text with symbols, and gives the code point of each.
std::vector<u32> Description::read(const WordSource& source, std::span<const string_view> documents,
                                   const Pulse& pulse) {
    std::vector<u32> symbols(kCodePoints), alphabet;
    text_[text_.extend(1)] = kBetween;
    source.cut(documents, [&](std::span<const string_view> normalized) {
        for (const string_view document : normalized) {
            const size_t count = utf8::count(document) + 1;
            if (text_.size() + count > kMostPositions)
                throw std::invalid_argument("MDL trains on at most 2^31 characters; use a sample");
            starts_.push_back(u32(text_.extend(count)));
            u32* out = &text_[starts_.back()];
            for (const char *at = document.data(), *end = at + document.size(); at < end;)
                symbols[*out++ = utf8::next(at)] = 1;
            *out = kBetween;
        }
        pulse();
    });
    if (starts_.empty()) throw std::invalid_argument("there are no documents");
    starts_.push_back(u32(text_.size()));
    for (u32 code = 0; code < kCodePoints; ++code) {
        if (!symbols[code]) continue;
        symbols[code] = u32(alphabet.size());
        alphabet.push_back(code);
    }
    for (size_t at = 0; at < text_.size(); ++at)
        if (text_[at] != kBetween) text_[at] = symbols[text_[at]];
    return alphabet;
}

void Description::count_documents(bool pooled, const Pulse& pulse) {
    for (u32 at = 0; at + 1 < starts_.size(); ++at) {
        counts_.add(pooled ? 0 : at, &text_[starts_[at]], starts_[at + 1] - starts_[at] - 1);
        if (at % 256 == 0) pulse();
    }
    counts_.settle();
    if (pooled) starts_ = {starts_.front(), starts_.back()};
    u32 document = 0;
    for (size_t position = 0; position < text_.size(); position += 1 << kBlockBits) {
        while (starts_[document + 1] <= position) ++document;
        document_by_block_.push_back(document);
    }
}

u32 Description::document_at(u32 position) const {
    u32 document = document_by_block_[position >> kBlockBits];
    while (starts_[document + 1] <= position) ++document;
    return document;
}

void Description::index_pairs(const Pulse& pulse) {
    const auto for_each_pair = [&](auto visit) {
        for (u32 at = 1; at + 1 < text_.size(); ++at) {
            if (text_[at] != kBetween && text_[at + 1] != kBetween)
                visit(find_or_add(text_[at], text_[at + 1]), at);
            if (at % (1 << 20) == 0) pulse();
        }
    };
    for_each_pair([&](u32 pair, u32) { ++pairs_[pair].count; });
    make_room(0);
    for_each_pair([&](u32 pair, u32 position) { list(pair, position); });
}

u32 Description::index_of(Pair pair) {
    const bool are_tokens = pair.first < lengths_.size() && pair.second < lengths_.size();
    const u32* found = are_tokens ? indices_.find(pair_key(pair.first, pair.second)) : nullptr;
    if (!found || pairs_[*found - 1].barred || !pairs_[*found - 1].count)
        throw std::invalid_argument("this pair cannot be merged");
    return *found - 1;
}

inline u32 Description::find_or_add(u32 left, u32 right) {
    u32& found = indices_[pair_key(left, right)];
    if (!found) [[unlikely]] {
        pairs_.push_back({.left = left, .right = right});
        pairs_.back().barred = lengths_[left] + lengths_[right] > max_length_;
        found = u32(pairs_.size());
    }
    return found - 1;
}

// A pair gains occurrences only in the merge that makes its newer token, so its list never grows.
void Description::make_room(size_t first_pair) {
    for (MdlPair& pair : std::span(pairs_).subspan(first_pair))
        if (!pair.barred) pair.first_listed = positions_.extend(pair.count);
}

inline void Description::list(u32 index, u32 position) {
    MdlPair& pair = pairs_[index];
    if (!pair.barred) positions_[pair.first_listed + pair.listed++] = position;
}

// Visits the pair's places from left to right, without overlaps. `visit` may rewrite the text.
template <class Visit>
void Description::for_each_occurrence(u32 index, Visit visit) {
    const MdlPair pair = pairs_[index];
    const u32* const positions = positions_.data() + pair.first_listed;
    const u32 middle = lengths_[pair.left], length = middle + lengths_[pair.right];
    u32 free_from = 0;
    for (u32 at = 0; at < pair.listed; ++at) {
        if (at + 16 < pair.listed) prefetch(&text_[positions[at + 16]]);
        const u32 position = positions[at];
        if (position < free_from || text_[position] != pair.left ||
            text_[position + middle] != pair.right)
            continue;
        free_from = position + length;
        visit(position);
    }
}

Tally& Description::tally_of(u32 index) {
    MdlPair& pair = pairs_[index];
    if (!pair.tally) {
        pair.tally =
            &tallies_.emplace_back(Tally{.left = pair.left, .right = pair.right, .shares = {}});
        for_each_occurrence(index, [&](u32 position) { pair.tally->add(document_at(position)); });
    }
    pair.tally->last_used = lengths_.size();
    return *pair.tally;
}

void Description::drop_old_tallies() {
    tallies_.remove_if([&](const Tally& tally) {
        if (tally.last_used + kTallyLife > lengths_.size()) return false;
        Tally*& held = pairs_[find_or_add(tally.left, tally.right)].tally;
        if (held == &tally) held = nullptr;
        return true;
    });
}

std::vector<Description::Pair> Description::shortlist(size_t count) {
    std::vector<Pair> found;
    if (!count) return found;
    for (const u32 pair : shortlist_.lowest(count))
        found.emplace_back(pairs_[pair].left, pairs_[pair].right);
    return found;
}

// At one side of a merge, a pair gives way to another, which begins at `position`.
inline void Description::replace(Neighbour& neighbour, Pair broken, Pair made, u32 position) {
    if (const u32 product = u32(lengths_.size() - 1); neighbour.product != product) {
        neighbour = {product, find_or_add(broken.first, broken.second),
                     find_or_add(made.first, made.second)};
        touched_.insert(touched_.end(), {neighbour.broken, neighbour.made});
    }
    MdlPair& lost = pairs_[neighbour.broken];
    --lost.count;
    // Which places of a run of one token count depends on the whole run, so they are found again.
    if (lost.left == lost.right) lost.tally = nullptr;
    if (lost.tally) lost.tally->remove(document_at(position));
    ++pairs_[neighbour.made].count;
    made_.emplace_back(neighbour.made, position);
}

void Description::merge(Pair merged) {
    const auto [left, right] = merged;
    const u32 index = index_of(merged), product = u32(lengths_.size());
    counts_.merge(tally_of(index));
    const u32 middle = lengths_[left], length = middle + lengths_[right];
    lengths_.push_back(length);
    before_.resize(lengths_.size());
    after_.resize(lengths_.size());
    const size_t first_made = pairs_.size();
    for_each_occurrence(index, [&, left = left, right = right](u32 position) {
        if (text_[position - 1] != kBetween) {
            const u32 other = text_[position - 1] & ~kTail;
            replace(before_[other], {other, left}, {other, product}, position - lengths_[other]);
        }
        if (const u32 other = text_[position + length]; other != kBetween)
            replace(after_[other], {right, other}, {product, other}, position);
        text_[position] = product;
        text_[position + middle] = text_[position + length - 1] = product | kTail;
    });
    pairs_[index].count = 0;
    list_new_pairs(first_made, left);
    for (const u32 token : {product, left, right}) shortlist_.review_token(token);
    for (const u32 pair : touched_) shortlist_.review_pair(pair);
    touched_.clear();
    drop_old_tallies();
}

void Description::list_new_pairs(size_t first_pair, u32 merged_left) {
    make_room(first_pair);
    const u32 product = u32(lengths_.size() - 1), length = lengths_.back();
    for (const auto& [index, position] : made_) {
        // The right token of such a pair may have been merged in its turn.
        const MdlPair& pair = pairs_[index];
        const bool doubtful = pair.left == product && pair.right == merged_left;
        if (!doubtful || text_[position + length] == pair.right) list(index, position);
    }
    made_.clear();
}

}  // namespace lodestar::train
