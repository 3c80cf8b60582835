#include "train/mdl.hpp"

#include <stdexcept>

#include "utf8.hpp"

namespace lodestar::train {
namespace {

constexpr u32 kCodePoints = 0x110000;
constexpr size_t kMostPositions = size_t{1} << 29;  // there are under 3 pairs for each
// A pair often returns to the shortlist, so its tally is kept for this many merges.
constexpr size_t kTallyLife = 32;
constexpr size_t kDenseAlphabet = 1024;

}  // namespace

Description::Description(const WordSource& source, std::span<const string_view> documents,
                         u32 max_length, bool pooled, const Pulse& pulse)
    : max_length_(max_length),
      alphabet_(read(source, documents, pulse)),
      lengths_(alphabet_.size(), 1),
      counts_(alphabet_.size()) {
    count_documents(pooled, pulse);
    index_pairs(pulse);
    if (pooled) starts_ = {starts_.front(), starts_.back()};
    index_documents();
    for (u32 token = 0; token < alphabet_.size(); ++token) shortlist_.review_token(token);
}

// Fills the text with symbols, and gives the code point of each.
std::vector<u32> Description::read(const WordSource& source, std::span<const string_view> documents,
                                   const Pulse& pulse) {
    std::vector<u32> symbols(kCodePoints), alphabet;
    size_t bytes = 1;
    for (const string_view document : documents) bytes += document.size() + 1;
    text_.room(std::min(bytes, kMostPositions));
    text_.push(kNone);
    source.cut(documents, [&](std::span<const string_view> normalized) {
        for (const string_view document : normalized) {
            const size_t count = utf8::count(document) + 1;
            if (text_.size() + count > kMostPositions)
                throw std::invalid_argument("MDL trains on at most 2^29 characters; use a sample");
            starts_.push_back(u32(text_.size()));
            text_.resize(text_.size() + count);
            u32* out = &text_[starts_.back()];
            for (const char *at = document.data(), *end = at + document.size(); at < end;)
                symbols[*out++ = utf8::next(at)] = 1;
            *out = kNone;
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
        if (text_[at] != kNone) text_[at] = symbols[text_[at]];
    return alphabet;
}

void Description::count_documents(bool pooled, const Pulse& pulse) {
    for (u32 at = 0; at + 1 < starts_.size(); ++at) {
        counts_.add(pooled ? 0 : at, &text_[starts_[at]], starts_[at + 1] - starts_[at] - 1);
        if (at % 256 == 0) pulse();
    }
    counts_.settle();
}

void Description::index_documents() {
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

// Turns the text's symbols into pairs.
void Description::index_pairs(const Pulse& pulse) {
    add_pair(0, 0);
    pairs_[kNoPair].barred = true;
    first_new_ = u32(pairs_.size());
    const size_t symbols = alphabet_.size();
    const Table<u32> dense(symbols <= kDenseAlphabet ? symbols * symbols : 0);
    PairMap<u32> sparse;
    for (size_t document = 0; document + 1 < starts_.size(); ++document) {
        const u32 last = starts_[document + 1] - 2;
        for (u32 at = starts_[document]; at < last; ++at) {
            const u32 left = text_[at], right = text_[at + 1];
            u32& pair =
                dense.size() ? dense[left * symbols + right] : sparse[pair_key(left, right)];
            if (pair == kNoPair) pair = add_pair(left, right);
            ++pairs_[text_[at] = pair].listed;
        }
        text_[last] = text_[last + 1] = kNoPair;
        if (document % 256 == 0) pulse();
    }
    text_[0] = kNoPair;
    for (MdlPair& pair : pairs_) pair.count = pair.listed;
    positions_.room(3 * text_.size());
    make_room();
    for (u32 at = 0; at < text_.size(); ++at) list(text_[at], at);
}

u32 Description::index_of(Pair pair) const {
    for (const u32 index : offered_)
        if (Pair(pairs_[index].left, pairs_[index].right) == pair) return index;
    throw std::invalid_argument("this pair is not on the shortlist");
}

u32 Description::add_pair(u32 left, u32 right) {
    const bool too_long = lengths_[left] + lengths_[right] > max_length_;
    pairs_.push({.left = left, .right = right, .barred = too_long});
    return u32(pairs_.size() - 1);
}

// A pair gains positions only in the merge that makes its newer token, so its list never grows.
void Description::make_room() {
    for (MdlPair& pair : std::span(pairs_.begin() + first_new_, pairs_.end())) {
        pair.first_listed = positions_.size();
        if (!pair.barred) positions_.resize(positions_.size() + pair.listed);
        pair.listed = 0;
    }
}

inline void Description::list(u32 index, u32 position) {
    MdlPair& pair = pairs_[index];
    if (!pair.barred) positions_[pair.first_listed + pair.listed++] = position;
}

// Visits the pair's places from left to right, without overlaps; `visit` may rewrite the text.
// Stale positions are sifted out a batch at a time, with no branch to hold up the reads.
template <class Visit>
void Description::for_each_occurrence(u32 index, Visit visit) {
    const MdlPair pair = pairs_[index];
    u32* const positions = positions_.begin() + pair.first_listed;
    const u32 length = lengths_[pair.left] + lengths_[pair.right];
    u32 kept = 0, free_from = 0;
    for (u32 first = 0; first < pair.listed; first += 64) {
        const u32 count = std::min(pair.listed - first, 64u);
        u64 live = 0;
        for (u32 at = 0; at < count; ++at) live |= u64{text_[positions[first + at]] == index} << at;
        for (u32 ahead = first + 64; live; live &= live - 1) {
            const u32 position = positions[first + u32(std::countr_zero(live))];
            for (const u32 stop = std::min(ahead + 2, pair.listed); ahead < stop; ++ahead)
                prefetch(&text_[positions[ahead]]);
            positions[kept++] = position;
            if (position < free_from) continue;
            free_from = position + length;
            visit(position);
        }
    }
    pairs_[index].listed = kept;
}

Tally& Description::tally_of(u32 index) {
    MdlPair& pair = pairs_[index];
    if (!pair.tally) {
        Tally& tally = tallies_.emplace_back(Tally{index, pair.left, pair.right, {}});
        tally.shares.reserve(std::min<size_t>(pair.count, starts_.size()));
        for_each_occurrence(index, [&](u32 position) { tally.add(document_at(position)); });
        pair.tally = &tally;
    }
    pair.tally->last_used = lengths_.size();
    return *pair.tally;
}

void Description::drop_old_tallies() {
    tallies_.remove_if([&](const Tally& tally) {
        MdlPair& pair = pairs_[tally.pair];
        if (pair.tally != &tally) return true;
        if (pair.count && tally.last_used + kTallyLife > lengths_.size()) return false;
        pair.tally = nullptr;
        return true;
    });
}

std::vector<Description::Pair> Description::shortlist(size_t count) {
    offered_ = count ? shortlist_.lowest(count) : std::vector<u32>();
    std::vector<Pair> found;
    for (const u32 pair : offered_) found.emplace_back(pairs_[pair].left, pairs_[pair].right);
    return found;
}

// A pair beside a merge gives way to one with the product, at `position`. Gives the new one.
inline u32 Description::succeed(u32 broken, Side side, u32 position) {
    if (broken == kNoPair) return kNoPair;
    if (pairs_[broken].heirs[side] < first_new_) {
        const u32 product = u32(lengths_.size() - 1);
        const u32 heir = side == kBefore ? add_pair(pairs_[broken].left, product)
                                         : add_pair(product, pairs_[broken].right);
        pairs_[broken].heirs[side] = heir;
        touched_.push(broken);
        touched_.push(heir);
    }
    MdlPair& lost = pairs_[broken];
    --lost.count;
    if (lost.tally) [[unlikely]] {
        // Which places in a run of one token count depends on the whole run: find them again.
        if (lost.left == lost.right)
            lost.tally = nullptr;
        else
            lost.tally->remove(document_at(position));
    }
    const u32 heir = lost.heirs[side];
    ++pairs_[heir].count;
    ++pairs_[heir].listed;
    made_.push({heir, position});
    return heir;
}

void Description::merge(Pair merged) {
    const u32 index = index_of(merged), product = u32(lengths_.size());
    const u32 middle = lengths_[merged.first], length = middle + lengths_[merged.second];
    counts_.merge(tally_of(index));
    lengths_.push_back(length);
    first_new_ = u32(pairs_.size());
    for_each_occurrence(index, [&](u32 position) {
        const u32 last = text_[position - 1];
        const u32 before = position - (last & kTail ? last ^ kTail : 1);
        text_[before] = succeed(text_[before], kBefore, before);
        text_[position] = succeed(text_[position + middle], kAfter, position);
        text_[position + middle] = text_[position + length - 1] = kTail | length;
    });
    pairs_[index].count = 0;
    make_room();
    for (const auto [pair, position] : made_) list(pair, position);
    for (const u32 token : {product, merged.first, merged.second}) shortlist_.review_token(token);
    for (const u32 pair : touched_) shortlist_.review_pair(pair);
    made_.clear();
    touched_.clear();
    offered_.clear();
    drop_old_tallies();
}

}  // namespace lodestar::train
