// A bounded cache from short texts to their ids, probed a batch at a time.
#pragma once

#include <array>
#include <bit>

#include "hash.hpp"

namespace lodestar {

// Time here goes to waiting for memory, so a batch takes each step for all its texts before the
// next: the loads overlap, and the misses are computed together. A small table in front holds the
// commonest entries, which in the large one would each take a page of their own.
class Cache {
public:
    // Appends the values of each text[begins[i]..ends[i]), which is not empty and lies in a Buffer.
    // `compute(texts, values, sizes)` appends each text's values, and notes the size after each.
    template <class Compute>
    void encode(const char* text, const u32* begins, const u32* ends, size_t count, Ids& out,
                Compute compute) {
        for (size_t done = 0; done < count; done += kBatch) {
            const size_t size = std::min(kBatch, count - done);
            if (is_crowded()) make_room();
            const size_t cold = find_hot(text, begins + done, ends + done, size);
            const size_t missing = cold ? find_cold(cold) : 0;
            if (missing) {
                fresh_.clear();
                compute(Texts(batch_->missing, missing), fresh_, batch_->sizes);
                store(missing);
            }
            write(size, cold, out,
                  [&](string_view giant) { compute(Texts(&giant, 1), out, batch_->sizes); });
            promote(cold);
        }
    }

    // The most texts that `compute` is handed at once.
    static constexpr size_t kBatch = 1024;
    // A longer text is computed alone, straight into the output.
    static constexpr u32 kLongestInBatch = 1024;

private:
    static constexpr u32 kHotKey = 12, kInlineKey = 15, kLongestKey = 64, kInlineValues = 4;
    static constexpr u32 kValueMask = 0xFFFFFF;
    // In place of a count: the values are in `spilled_`, in `fresh_`, or not computed yet.
    static constexpr u32 kSpilled = 0xFD, kFresh = 0xFE, kGiant = 0xFF;
    static constexpr int kHotBits = 14;

    using Values = std::array<u32, kInlineValues>;

    // UTF-8 has no byte FE or FF. Keys are padded with FF, and FE marks what is no text.
    struct Hot {
        u64 low;
        u32 high, id;
        size_t place() const { return (low + high) * kMultiplier >> (64 - kHotBits); }
    };

    // A short text; or a longer one's hash, and its length.
    struct Key {
        u64 low, high;
        u64 difference(const Key& other) const { return (low ^ other.low) | (high ^ other.high); }
        u64 hash() const { return low * kMultiplier + high * kOtherMultiplier; }
    };

    // The top byte of `values` is their count. Values kept elsewhere are at the place values[0],
    // values[1] in number, and in `spilled_` a long key's text follows them.
    struct Entry {
        Key key;
        Values values;
        u32 count() const { return values[3] >> 24; }
    };

    // A text that the small table lacks.
    struct Cold {
        Key key;
        string_view text;
        size_t index;
        const Entry* entry;
    };

    struct Batch {
        u32 hot_ids[kBatch + 16];
        Cold cold[kBatch];
        Cold* missed[kBatch];
        string_view missing[kBatch];
        size_t sizes[kBatch];
        Entry fresh[kBatch];
    };

    static Hot hot_key(const char* text, u32 length);
    static Key key_of(string_view text);
    size_t find_hot(const char* text, const u32* begins, const u32* ends, size_t count);
    size_t find_cold(size_t count);
    Entry* probe(const Key& key) const;
    bool holds(const Entry& entry, string_view text) const;
    void store(size_t count);
    void fill(Entry& entry, string_view text, std::span<const u32> values);
    void promote(size_t count);
    bool is_crowded() const;
    void make_room();

    // Writes the runs of hot ids, and between them the values of the cold texts.
    template <class ComputeGiant>
    void write(size_t count, size_t cold, Ids& out, ComputeGiant compute_giant) {
        const u32* const hot_ids = batch_->hot_ids;
        u32* end = out.room(kInlineValues * count);
        size_t done = 0;
        const auto copy_hot = [&](size_t stop) {
            size_t at = 0;
            do std::memcpy(end + at, hot_ids + done + at, 16 * sizeof(u32));
            while (done + (at += 16) < stop);
            end += stop - done;
            done = stop + 1;
        };
        for (const Cold& item : std::span(batch_->cold, cold)) {
            const Entry& entry = *item.entry;
            const Values values = entry.values;
            const u32 size = entry.count();
            copy_hot(item.index);
            if (size <= kInlineValues) [[likely]] {
                std::memcpy(end, &values, sizeof values);
                end[3] = values[3] & kValueMask;
                end += size;
                continue;
            }
            out.end_at(end);
            if (size == kGiant) {
                compute_giant(item.text);
            } else {
                out.append_short(&(size == kSpilled ? spilled_ : fresh_)[values[0]], values[1]);
            }
            end = out.room(kInlineValues * (count - done));
        }
        copy_hot(count);
        out.end_at(end);
    }

    Table<Hot> hot_;
    Table<Entry> entries_;
    std::unique_ptr<Batch> batch_;
    Ids spilled_, fresh_;
    size_t used_ = 0, promotion_turn_ = 0;
    int shift_ = 0;
};

}  // namespace lodestar
