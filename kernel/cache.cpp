#include "cache.hpp"

namespace lodestar {
namespace {

// With 32 MiB of entries and as much of spilled values, the cache starts again.
constexpr size_t kFirstEntries = 1 << 12, kMostEntries = 1 << 20, kMostSpilled = 1 << 23;
constexpr size_t kMostProbes = 32;
// One cold text in this many moves to the small table, so that rare ones seldom displace others.
constexpr size_t kPromotionStride = 4;

// For each length, the bytes to set in a key of `Longest` bytes; all of them if it is too long.
template <u32 Longest>
constexpr auto kPadding = [] {
    std::array<std::array<u64, Longest + 2>, 2> words{};
    for (u32 size = 0; size <= Longest + 1; ++size)
        for (u32 byte = size > Longest ? 0 : size; byte < 16; ++byte)
            words[byte / 8][size] |= u64{0xFF} << byte % 8 * 8;
    return words;
}();

}  // namespace

inline Cache::Hot Cache::hot_key(const char* text, u32 length) {
    const size_t size = std::min(length, kHotKey + 1);
    return {load<u64>(text) | kPadding<kHotKey>[0][size],
            load<u32>(text + 8) | u32(kPadding<kHotKey>[1][size]), 0};
}

inline Cache::Key Cache::key_of(string_view text) {
    const size_t size = text.size();
    if (size > kInlineKey) return {hash_bytes(text), u64{0xFE} << 56 | size};
    return {load<u64>(text.data()) | kPadding<kInlineKey>[0][size],
            load<u64>(text.data() + 8) | kPadding<kInlineKey>[1][size]};
}

// Notes the id of each text that is there. Lists the others, and returns their number. They are
// first noted as bits: a store whose place depends on a slow load holds up the loads after it.
size_t Cache::find_hot(const char* text, const u32* begins, const u32* ends, size_t count) {
    const Hot* const hot = hot_.begin();
    Batch& batch = *batch_;
    Cold* cold = batch.cold;
    for (size_t first = 0; first < count; first += 64) {
        const size_t size = std::min<size_t>(count - first, 64);
        Hot keys[64];  // with the place to look at where the id would be
#pragma GCC unroll 2
        for (size_t at = size; at--;) {
            keys[at] = hot_key(text + begins[first + at], ends[first + at] - begins[first + at]);
            keys[at].id = u32(keys[at].place());
            prefetch(hot + keys[at].id);
        }
        u64 absent = 0;
#pragma GCC unroll 4
        for (size_t at = size; at--;) {
            const Hot &key = keys[at], &entry = hot[key.id];
            absent = 2 * absent + (((entry.low ^ key.low) | (entry.high ^ key.high)) != 0);
            batch.hot_ids[first + at] = entry.id;
        }
        for (; absent; absent &= absent - 1, ++cold) {
            cold->index = first + size_t(std::countr_zero(absent));
            cold->text = {text + begins[cold->index], text + ends[cold->index]};
            if (cold->text.size() > kLongestKey) continue;
            cold->key = key_of(cold->text);
            prefetch(&entries_[2 * (cold->key.hash() >> shift_)]);
        }
    }
    return size_t(cold - batch.cold);
}

// Lists the texts that are not in the large table either, and returns their number.
size_t Cache::find_cold(size_t count) {
    static constexpr Entry kGiantEntry{{}, {0, 0, 0, kGiant << 24}};
    Batch& batch = *batch_;
    const std::span cold(batch.cold, count);
    for (Cold& item : cold) {
        const size_t size = item.text.size();
        const Entry* entry = size <= kLongestKey ? probe(item.key) : nullptr;
        if (entry && entry->count() == kSpilled) {
            prefetch(&spilled_[entry->values[0]]);
            prefetch(&spilled_[entry->values[0] + 15]);
        }
        item.entry = size > kLongestInBatch ? &kGiantEntry : entry;
    }
    size_t missing = 0;
    for (Cold& item : cold) {
        const Entry* entry = item.entry;
        if (entry == &kGiantEntry || (entry && holds(*entry, item.text))) continue;
        batch.missed[missing] = &item;
        batch.missing[missing++] = item.text;
    }
    return missing;
}

// The entry with this key or the empty one where it belongs; null if too many are in the way.
inline Cache::Entry* Cache::probe(const Key& key) const {
    size_t at = 2 * (key.hash() >> shift_);
    const auto is_other = [&](const Entry& entry) {
        return (entry.key.difference(key) != 0) & (entry.key.high != 0);
    };
    at += is_other(entries_[at]);
    for (size_t probes = 0; is_other(entries_[at]); at = (at + 1) & (entries_.size() - 1))
        if (++probes == kMostProbes) return nullptr;
    return &entries_[at];
}

// Whether an entry that `probe` gave is this text's.
inline bool Cache::holds(const Entry& entry, string_view text) const {
    if (!entry.key.high) return false;
    return text.size() <= kInlineKey ||
           !std::memcmp(&spilled_[entry.values[0] + entry.values[1]], text.data(), text.size());
}

void Cache::store(size_t count) {
    Batch& batch = *batch_;
    for (size_t at = 0, begin = 0; at < count; begin = batch.sizes[at++]) {
        Cold& item = *batch.missed[at];
        const string_view text = batch.missing[at];
        const std::span<const u32> values(fresh_.begin() + begin, batch.sizes[at] - begin);
        batch.fresh[at] = {{}, {u32(begin), u32(values.size()), 0, kFresh << 24}};
        item.entry = &batch.fresh[at];
        Entry* const entry = text.size() <= kLongestKey ? probe(item.key) : nullptr;
        if (!entry || entry->key.high) continue;
        item.entry = entry;
        fill(*entry, text, values);
        entry->key = item.key;  // Last: if memory runs out before this, the entry is still empty.
        ++used_;
    }
}

inline void Cache::fill(Entry& entry, string_view text, std::span<const u32> values) {
    const u32 count = u32(values.size());
    const bool fits = count < kInlineValues || (count == kInlineValues && values[3] <= kValueMask);
    if (fits && text.size() <= kInlineKey) {
        std::memcpy(&entry.values, values.data(), sizeof entry.values);
        entry.values[3] = (entry.values[3] & kValueMask) | count << 24;
        return;
    }
    entry.values[0] = u32(spilled_.size());
    entry.values[1] = count;
    entry.values[3] = kSpilled << 24;
    spilled_.append_short(values.data(), count);
    if (text.size() <= kInlineKey) return;
    u32* end = spilled_.room(kLongestKey / 4);
    std::memcpy(end, text.data(), kLongestKey);
    spilled_.end_at(end + (text.size() + 3) / 4);
}

void Cache::promote(size_t count) {
    size_t at = promotion_turn_;
    for (; at < count; at += kPromotionStride) {
        const Cold& item = batch_->cold[at];
        if (item.entry->count() != 1 || item.text.size() > kHotKey) continue;
        const Hot key = hot_key(item.text.data(), u32(item.text.size()));
        hot_[key.place()] = {key.low, key.high, item.entry->values[0]};
    }
    promotion_turn_ = at - count;
    if (fresh_.size() > kMostSpilled) fresh_ = Ids();
}

bool Cache::is_crowded() const {
    return 8 * (used_ + kBatch) > 5 * entries_.size() || spilled_.size() > kMostSpilled;
}

// Grows the table, or empties it when it has reached its bounds.
void Cache::make_room() {
    if (!batch_) {
        hot_ = Table<Hot>(size_t{1} << kHotBits);
        std::fill(hot_.begin(), hot_.end(), Hot{0, 0xFEFEFEFE, 0});
        fresh_.room(0);
        batch_ = std::make_unique<Batch>();
    }
    if (entries_.size() >= kMostEntries || spilled_.size() > kMostSpilled) {
        std::fill(entries_.begin(), entries_.end(), Entry{});
        spilled_.clear();
        used_ = 0;
        return;
    }
    const size_t size = std::clamp((entries_.size() < 1 << 18 ? 4 : 2) * entries_.size(),
                                   kFirstEntries, kMostEntries);
    if (spilled_.size() > 1 << 16) spilled_.room(kMostSpilled - spilled_.size() + (1 << 17));
    const Table<Entry> old = std::exchange(entries_, Table<Entry>(size));
    shift_ = 65 - std::countr_zero(size);
    for (const Entry& entry : old)
        if (Entry* place = entry.key.high ? probe(entry.key) : nullptr) *place = entry;
}

}  // namespace lodestar
