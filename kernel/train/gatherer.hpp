// One counting thread's chunks, before they are cut into words and added to the shared table.
#pragma once

#include "hash.hpp"
#include "train/word_set.hpp"

namespace lodestar::train {

// Most chunks are short. Those are tallied in a table that holds their bytes, some time after their
// slots were asked for, so that the waits for memory overlap. The long ones go to a set.
class alignas(64) Gatherer {
public:
    // Adds the chunks between these cuts. The text lies in a Buffer, and may be read past its end.
    void add_chunks(const char* text, const u32* cuts, size_t count) {
        size_t waiting = waiting_size_;  // A member would be read again after each store.
        for (size_t at = 0; at < count; ++at) {
            // A lone space stays with the next chunk, which halves the chunks of spaced text.
            const char* start = text + cuts[at];
            if (((cuts[at + 1] - cuts[at]) << 8 | u8(*start)) == (1 << 8 | ' ') && at + 1 < count)
                ++at;
            size_t size = text + cuts[at + 1] - start;
            if (size >= sizeof(Key)) {
                add({start, size});
                continue;
            }
            Key key = {load<u64>(start) & kMasks[size][0],
                       (load<u64>(start + 8) & kMasks[size][1]) | u64{size} << 56};
            size_t home = home_of(key);
            prefetch(&slots_[home]);
            prefetch(&slots_[home].count);
            waiting_[waiting++] = {key, home};
            if (waiting < waiting_.size()) continue;
            waiting_size_ = std::exchange(waiting, 0);
            tally_waiting();
        }
        waiting_size_ = waiting;
    }

    void add(std::string_view chunk) { long_chunks_.add(chunk, hash_bytes(chunk), weight_); }

    // Each chunk that is added from here on counts this many times, which is at least once.
    void weigh(u64 weight) {
        tally_waiting();
        weight_ = weight;
    }

    // What the chunks need, which is what `clear` makes free for others.
    size_t memory_bytes() const { return used_ * 3 * sizeof(Slot) + long_chunks_.memory_bytes(); }

    // Calls visit(chunk, count) for all that was added. The chunks stay valid until the next
    // change.
    template <class Visit>
    void each(Visit visit) {
        tally_waiting();
        for (const Slot& slot : slots_) {
            const char* bytes = reinterpret_cast<const char*>(slot.key.data());
            if (slot.count) visit({bytes, size_t(slot.key[1] >> 56)}, slot.count);
        }
        long_chunks_.each(visit);
    }

    void clear() {
        std::fill(slots_.begin(), slots_.end(), Slot{});
        used_ = waiting_size_ = 0;
        long_chunks_.clear();
    }

private:
    using Key = std::array<u64, 2>;  // up to 15 bytes, and their number in the last byte
    struct Slot {
        Key key;
        u64 count;  // 0 if the slot is free
    };
    struct Waiting {
        Key key;
        size_t home;
    };
    static constexpr auto kMasks = [] {
        std::array<Key, sizeof(Key)> masks{};
        for (size_t size = 0; size < masks.size(); ++size)
            for (size_t at = 0; at < size; ++at) masks[size][at / 8] |= u64{0xFF} << at % 8 * 8;
        return masks;
    }();

    size_t home_of(Key key) const {
        u64 mixed = (key[0] ^ kHashSeed) * kMultiplier;
        return (mixed ^ mixed >> 32 ^ key[1]) * kOtherMultiplier >> (64 - bits_);
    }

    // The slot that holds the key, or the free one where it belongs.
    Slot& find(Key key, size_t at) const {
        while (((slots_[at].key[0] ^ key[0]) | (slots_[at].key[1] ^ key[1])) && slots_[at].count)
            at = (at + 1) & (slots_.size() - 1);
        return slots_[at];
    }

    void tally_waiting() {
        size_t fresh = 0;
        const u64 weight = weight_;
        for (auto [key, home] : std::span(waiting_.data(), std::exchange(waiting_size_, 0))) {
            Slot& slot = find(key, home);
            slot.key = key;
            fresh += slot.count == 0;
            slot.count += weight;
        }
        if ((used_ += fresh) * 2 > slots_.size()) grow();
    }

    void grow() {
        const Table<Slot> old = std::exchange(slots_, Table<Slot>(slots_.size() * 2));
        ++bits_;
        // Common chunks go first, so that they lie where a search begins.
        for (const bool common : {true, false})
            for (const Slot& slot : old)
                if (slot.count && (slot.count > 3) == common)
                    find(slot.key, home_of(slot.key)) = slot;
    }

    u64 weight_ = 1;
    int bits_ = 12;
    Table<Slot> slots_{size_t{1} << bits_};
    size_t used_ = 0, waiting_size_ = 0;
    std::array<Waiting, 128> waiting_;
    WordSet long_chunks_;
};

}  // namespace lodestar::train
