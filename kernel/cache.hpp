// A bounded cache from short texts to their ids, probed a batch at a time.
#pragma once

#include <array>

#include "cache_records.hpp"

namespace lodestar {

// Time here goes to waiting for memory, so a batch takes each step for all its texts before the
// next: the loads overlap, and the misses are computed together. A small table in front of the
// records holds the commonest texts.
class Cache {
public:
    // The most texts that `find` takes, or that `compute` is handed.
    static constexpr size_t kBatch = 6144;
    // A longer text is computed alone, straight into the output.
    static constexpr u32 kLongestInBatch = 1024;

    // Appends the values of each text[begins[i]..ends[i]), which is not empty and lies in a Buffer.
    // `compute(texts, values, sizes)` appends each text's values, and notes the size after each.
    template <class Compute>
    void encode(const char* text, const u32* begins, const u32* ends, size_t count, Ids& out,
                Compute compute) {
        for (size_t done = 0; done < count; done += kBatch) {
            const size_t size = std::min(kBatch, count - done);
            find(text, begins + done, ends + done, size, compute);
            write(0, size, out, compute);
        }
    }

    // The two halves of `encode`, for a caller with something to put between the texts' values.
    template <class Compute>
    void find(const char* text, const u32* begins, const u32* ends, size_t count, Compute compute) {
        const size_t missing = find_known({text, begins, ends}, count);
        if (!missing) return;
        compute(Texts(batch_->missing, missing), fresh_, batch_->sizes);
        store();
    }
    template <class Compute>
    void write(size_t from, size_t to, Ids& out, Compute compute) {
        for (size_t size; (from = write_known(from, to, out)) < to; ++from)
            compute(std::array{texts_[from]}, out, &size);
    }

private:
    static constexpr u32 kLongestHot = 15, kHotBits = 14;

    struct Slices {
        const char* text;
        const u32 *begins, *ends;
        string_view operator[](size_t at) const { return {text + begins[at], text + ends[at]}; }
    };

    // Up to four values, with their count in the top byte of the last. Or else that byte says where
    // they are, and the first two words give their place and number there.
    struct Values {
        static constexpr u32 kMost = 4;
        static constexpr u32 kInRecords = 0xFD, kFresh = 0xFE, kNotComputed = 0xFF;

        u32 words[kMost];
        u32 count() const { return words[3] >> 24; }
    };

    // A short text, padded with FF, which UTF-8 lacks. A longer one is all FF, and is not stored.
    struct Key {
        u64 low, high;
        size_t place() const { return (low + high) * kMultiplier >> (64 - kHotBits); }
    };

    struct Hot {
        Key key;
        Values values;
    };

    // A text that the small table lacks. `place` is of its record, or of its text in `missing`.
    struct Cold {
        u64 hash;
        u32 index, place;
    };

    struct Batch {
        Values values[kBatch + 4];
        Cold cold[kBatch];
        string_view missing[kBatch];
        size_t sizes[kBatch];
        u32 rising[kBatch + 1];  // records that are to enter the small table
        u16 recent[kBatch];      // by hash, a place in `missing`: a new text may come twice
    };

    static Key key_of(const char* text, size_t size);
    size_t find_known(Slices texts, size_t count);
    u64 find_hot(size_t first, size_t count);
    u64 find_hot_widely(size_t first, size_t count);
    size_t find_cold(size_t count);
    static Values values_of(const u32* words, u32 place, u32 count, u32 where);
    Values values_at(u32 place) const;
    void store();
    size_t write_known(size_t from, size_t to, Ids& out) const;
    size_t write_inline(size_t from, size_t to, u32*& end) const;
    size_t write_inline_widely(size_t from, size_t to, u32*& end) const;
    void prepare();

    Table<Hot> hot_;
    CacheRecords records_;
    Table<Batch> batches_;
    Batch* batch_ = nullptr;
    Slices texts_{};
    Ids fresh_;
    size_t missed_ = 0, rising_ = 0;
};

}  // namespace lodestar
