#include "cache_records.hpp"

#include <array>

namespace lodestar {
namespace {

// At most 16 MiB of index and 40 MiB of records, which one batch may overrun by kSpareWords.
constexpr size_t kFirstBuckets = 1 << 9, kMostBuckets = 1 << 19;
constexpr size_t kFirstWords = 7 << 16, kMostWords = 10 << 20, kSpareWords = 2 << 20;
static_assert(kMostWords + kSpareWords <= 1 << 24, "a place has three bytes");

}  // namespace

u32 CacheRecords::search(u64 hash, string_view text) const {
    const Bucket& bucket = bucket_of(hash);
    for (u64 slots = bucket.matches(tag_of(hash)); slots; slots &= slots - 1)
        if (holds(bucket.first_of(slots), text)) return bucket.first_of(slots);
    return 0;
}

bool CacheRecords::make_room() {
    // Memory that is not touched costs nothing, but a small cache should not take a huge page.
    if (words_.size() >= room_ && room_ < kMostWords) {
        words_.room(room_ ? kMostWords + kSpareWords - words_.size() : kFirstWords + (1 << 16));
        if (words_.empty()) words_.push(0);
        room_ = room_ ? kMostWords : kFirstWords;
    }
    const size_t buckets = buckets_.size();
    const bool is_full = words_.size() > kMostWords || count_ >= kLoad * kMostBuckets;
    if (is_full) {
        drop_least_used();
        std::fill(buckets_.begin(), buckets_.end(), Bucket{});
    } else if (count_ >= kLoad * buckets) {
        buckets_ = Table<Bucket>(std::max(kFirstBuckets, (buckets < 1 << 15 ? 4 : 2) * buckets));
        shift_ = size_t(64 - std::countr_zero(buckets_.size()));
    } else {
        return false;
    }
    index_all();
    return is_full;
}

// Keeps the most used, in at most two thirds of the room. Their uses are halved, so that what was
// common long ago gives way in the end.
void CacheRecords::drop_least_used() {
    // Each record counts as at least its share of a full index.
    constexpr size_t kLeastWords = kMostWords / (kLoad * kMostBuckets);
    const u32 end = u32(words_.size());
    std::array<size_t, 256> words_by_uses{};
    for (u32 place = 1; place < end; place += (*this)[place].words())
        words_by_uses[(*this)[place].uses] += std::max<size_t>((*this)[place].words(), kLeastWords);
    size_t room = kMostWords / 3 * 2, least = 255;
    for (; least && words_by_uses[least] <= room; --least) room -= words_by_uses[least];

    u32 kept = 1;
    count_ = 0;
    for (u32 place = 1, words; place < end; place += words) {
        Record& record = (*this)[place];
        words = record.words();
        const size_t cost = record.uses == least ? std::max<size_t>(words, kLeastWords) : 0;
        if (!record.uses || record.uses < least || cost > room) continue;
        room -= cost;
        record.uses /= 2;
        std::memmove(&words_[kept], &words_[place], words * sizeof(u32));
        kept += words;
        ++count_;
    }
    words_.resize(kept);
}

void CacheRecords::index_all() {
    std::array<std::pair<u64, u32>, 64> group;
    for (u32 place = 1; place < words_.size();) {
        size_t size = 0;
        for (; size < group.size() && place < words_.size(); place += (*this)[place].words()) {
            group[size] = {hash((*this)[place].text()), place};
            fetch(group[size++].first);
        }
        for (const auto& [own_hash, own_place] : std::span(group.data(), size))
            index(own_hash, own_place);
    }
}

}  // namespace lodestar
