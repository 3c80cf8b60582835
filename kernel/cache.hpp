// A bounded cache from short texts to their ids, probed a batch at a time.
#pragma once

#include <array>
#include <bit>

#include "hash.hpp"

namespace lodestar {

class Cache {
public:
    static constexpr u32 kLongestKey = 64;

    // Appends the values of each text[begins[i]..ends[i]), which is not empty and lies in a
    // Buffer. For a text that is not cached, `compute(text)` must append them to `out`.
    template <class Compute>
    void encode(const char* text, const u32* begins, const u32* ends, size_t count, Ids& out,
                Compute compute) {
        for (size_t done = 0; done < count; done += kBatch)
            encode_batch(text, begins + done, ends + done, std::min(kBatch, count - done), out,
                         compute);
    }

private:
    static constexpr size_t kBatch = 128, kFirstEntries = 1 << 10, kMostEntries = 1 << 20;
    static constexpr size_t kMostSpilled = 1 << 23, kMostProbes = 16;
    static constexpr u32 kInlineKey = 15, kInlineValues = 4, kSpilled = 0xFF, kValueMask = 0xFFFFFF;

    // Up to 15 bytes with their length in the 16th; or a longer text's hash, and its length.
    struct Key {
        u64 low, high;
        u64 difference(const Key& other) const { return (low ^ other.low) | (high ^ other.high); }
    };

    // Two fill a cache line. The top byte of `values` is their count, or kSpilled: then values[0]
    // is a place in `spilled_` that holds values[1] values and, after them, a long key's text.
    struct Entry {
        Key key;
        u32 values[kInlineValues];
        u32 count() const { return values[3] >> 24; }
    };

    static constexpr std::array<Key, 16> kMasks = [] {
        std::array<Key, 16> masks{};
        for (u32 size = 1; size < 16; ++size) {
            masks[size] = masks[size - 1];
            (size <= 8 ? masks[size].low : masks[size].high) |= u64{0xFF} << (size - 1) % 8 * 8;
        }
        return masks;
    }();

    static Key key_of(const char* text, u32 size) {
        if (size <= kInlineKey) [[likely]]
            return {load<u64>(text) & kMasks[size].low,
                    (load<u64>(text + 8) & kMasks[size].high) | u64{size} << 56};
        return {size <= kLongestKey ? hash_bytes({text, size}) : 0, u64{0xFF} << 56 | size};
    }

    static size_t home_of(const Key& key, int shift) {
        return 2 * size_t((key.low * kMultiplier + key.high * kOtherMultiplier) >> shift);
    }

    // Hashes and prefetches the whole batch first, so that the loads overlap.
    template <class Compute>
    void encode_batch(const char* text, const u32* begins, const u32* ends, size_t count, Ids& out,
                      Compute& compute) {
        if (2 * (used_ + kBatch) > entries_.size() || spilled_.size() > kMostSpilled) make_room();
        Key keys[kBatch];
        Entry* homes[kBatch];
        Entry* const entries = entries_.begin();
        const int shift = shift_;
        for (size_t at = 0; at < count; ++at) {
            keys[at] = key_of(text + begins[at], ends[at] - begins[at]);
            homes[at] = entries + home_of(keys[at], shift);
            prefetch(homes[at]);
        }
        u32* end = out.room(kInlineValues * count);
        for (size_t at = 0; at < count; ++at) {
            const Entry* entry = homes[at] + (homes[at]->key.difference(keys[at]) != 0);
            if (!entry->key.difference(keys[at]) && entry->count() != kSpilled) [[likely]] {
                end = copy_inline(*entry, end);
                continue;
            }
            out.end_at(end);
            find_or_compute({text + begins[at], ends[at] - begins[at]}, keys[at], homes[at], out,
                            compute);
            end = out.room(kInlineValues * (count - at));
        }
        out.end_at(end);
    }

    static u32* copy_inline(const Entry& entry, u32* out) {
        const u32 last = entry.values[3];
        std::memcpy(out, entry.values, sizeof entry.values);
        out[3] = last & kValueMask;
        return out + (last >> 24);
    }

    template <class Compute>
    void find_or_compute(string_view text, const Key& key, Entry* entry, Ids& out,
                         Compute& compute) {
        for (size_t probe = 0; text.size() <= kLongestKey && probe < kMostProbes; ++probe) {
            if (!entry->key.high) {
                const size_t start = out.size();
                compute(text);
                return store(*entry, key, text, {out.begin() + start, out.end()});
            }
            if (!entry->key.difference(key) && copy_if_same(*entry, text, out)) return;
            if (++entry == entries_.end()) entry = entries_.begin();
        }
        compute(text);
    }

    bool copy_if_same(const Entry& entry, string_view text, Ids& out) const {
        if (entry.count() != kSpilled) {
            out.end_at(copy_inline(entry, out.room(kInlineValues)));
            return true;
        }
        const u32 *values = &spilled_[entry.values[0]], count = entry.values[1];
        if (text.size() > kInlineKey && std::memcmp(values + count, text.data(), text.size()))
            return false;
        out.append(values, count);
        return true;
    }

    void store(Entry& entry, const Key& key, string_view text, std::span<const u32> values) {
        ++used_;
        entry.key = key;
        const u32 count = u32(values.size());
        const bool fits =
            count < kInlineValues || (count == kInlineValues && values[3] <= kValueMask);
        if (fits && text.size() <= kInlineKey) {
            std::memcpy(entry.values, values.data(), sizeof entry.values);
            entry.values[3] = (entry.values[3] & kValueMask) | count << 24;
            return;
        }
        entry.values[0] = u32(spilled_.size());
        entry.values[1] = count;
        entry.values[3] = kSpilled << 24;
        spilled_.append(values);
        if (text.size() <= kInlineKey) return;
        u32* end = spilled_.room(kLongestKey / 4);
        std::memcpy(end, text.data(), kLongestKey);
        spilled_.end_at(end + (text.size() + 3) / 4);
    }

    // Grows the table, or empties it when it has reached its bounds.
    void make_room() {
        if (entries_.size() >= kMostEntries || spilled_.size() > kMostSpilled) {
            std::fill(entries_.begin(), entries_.end(), Entry{});
            spilled_.clear();
            used_ = 0;
            return;
        }
        const size_t size = std::max(kFirstEntries, 4 * entries_.size());
        const Table<Entry> old = std::exchange(entries_, Table<Entry>(size));
        shift_ = 65 - std::countr_zero(size);
        for (const Entry& entry : old) {
            if (!entry.key.high) continue;
            size_t at = home_of(entry.key, shift_);
            while (entries_[at].key.high) at = (at + 1) & (size - 1);
            entries_[at] = entry;
        }
    }

    Table<Entry> entries_;
    Ids spilled_;
    size_t used_ = 0;
    int shift_ = 0;
};

}  // namespace lodestar
