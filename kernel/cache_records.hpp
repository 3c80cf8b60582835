// The cache's large store: texts with their values, in the order in which they came, and an index.
#pragma once

#include <bit>

#include "hash.hpp"

namespace lodestar {

// The index takes four bytes a slot and a record only what it needs, so both stay near the
// processor for long, and a new text is known to be new from the index alone. Texts lie in Buffers.
class CacheRecords {
public:
    static constexpr size_t kLongestText = 64, kMostValues = 255;

    // The head of a record. Its values follow, and then its text, in whole words.
    struct Record {
        u8 length, uses;
        u16 count;

        const u32* values() const { return reinterpret_cast<const u32*>(this + 1); }
        string_view text() const {
            return {reinterpret_cast<const char*>(values() + count), length};
        }
        u32 words() const { return 1u + count + (length + 3u) / 4; }
    };

    static u64 hash(string_view text) {
        const bool is_long = text.size() > TextHead::kSize;
        return TextHead(text).hash(is_long ? hash_bytes(text.substr(TextHead::kSize)) : 0);
    }

    Record& operator[](u32 place) const { return reinterpret_cast<Record&>(words_[place]); }
    const u32* words() const { return words_.begin(); }

    // A look-up has three steps, each of which starts the loads of the next.
    void fetch(u64 hash) const { prefetch(&bucket_of(hash)); }
    u32 guess(u64 hash) const {
        const Bucket& bucket = bucket_of(hash);
        const u32 place = bucket.first_of(bucket.matches(tag_of(hash)));
        prefetch(&words_[place]);
        prefetch(&words_[place + 11]);
        return place;
    }
    // The place of the text's record, or 0.
    u32 confirm(u32 guessed, u64 hash, string_view text) const {
        return !guessed || holds(guessed, text) ? guessed : search(hash, text);
    }

    // Returns the record's place. The text and the values are within the limits above.
    u32 add(u64 hash, string_view text, std::span<const u32> values) {
        u32* const head = words_.room(1 + kMostValues + kLongestText / 4);
        const u32 place = u32(words_.size());
        const Record& record = *new (head) Record{u8(text.size()), 0, u16(values.size())};
        std::memcpy(head + 1, values.data(), 64);
        if (values.size() > 16) std::copy(values.begin(), values.end(), head + 1);
        std::memcpy(head + 1 + values.size(), text.data(), kLongestText);
        words_.end_at(head + record.words());
        index(hash, place);
        ++count_;
        return place;
    }

    bool is_crowded() const { return count_ >= kLoad * buckets_.size() || words_.size() > room_; }
    // Grows, or at its bounds drops the records that were used least. True if records moved.
    bool make_room();

private:
    static constexpr size_t kLoad = 4;

    // Eight slots, each a byte of the hash and a place of three bytes. An empty one has the tag 0.
    struct Bucket {
        u8 tags[8], places[24];

        // The top bit of each byte whose slot has this tag.
        u64 matches(u8 tag) const {
            constexpr u64 kLow = 0x7F7F7F7F7F7F7F7F;
            const u64 other = load<u64>(tags) ^ tag * 0x0101010101010101u;
            return ~(((other & kLow) + kLow) | other | kLow);
        }
        u32 first_of(u64 slots) const {
            const size_t slot = size_t(std::countr_zero(slots | u64{1} << 63)) / 8;
            return load<u32>(reinterpret_cast<const u8*>(this) + 7 + 3 * slot) >> 8 &
                   -u32(slots != 0);
        }
    };

    Bucket& bucket_of(u64 hash) const { return buckets_[hash >> shift_]; }
    static u8 tag_of(u64 hash) { return std::max<u8>(u8(hash >> 32), 1); }

    bool holds(u32 place, string_view text) const {
        const Record& record = (*this)[place];
        const string_view own(record.text().data(), text.size());
        const TextHead mine(own), theirs(text);
        if ((record.length ^ text.size()) | (mine.low ^ theirs.low) | (mine.high ^ theirs.high))
            return false;
        return text.size() <= TextHead::kSize || own == text;
    }

    // A full bucket loses one of its records, so no text can make a look-up long.
    void index(u64 hash, u32 place) {
        Bucket& bucket = bucket_of(hash);
        const u64 empty = bucket.matches(0);
        const size_t slot = empty ? size_t(std::countr_zero(empty)) / 8 : 4 + place % 4;
        bucket.tags[slot] = tag_of(hash);
        std::memcpy(bucket.places + 3 * slot, &place, 3);
    }

    u32 search(u64 hash, string_view text) const;
    void drop_least_used();
    void index_all();

    Ids words_;  // The first is no record, so that the place 0 can mean none.
    Table<Bucket> buckets_;
    size_t count_ = 0, room_ = 0, shift_ = 0;
};

}  // namespace lodestar
