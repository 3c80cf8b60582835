// One counting thread's chunks, before they are cut into words and added to the shared table.
#pragma once

#include "hash.hpp"
#include "train/word_set.hpp"

namespace lodestar::train {

// Most chunks are short and frequent. Those are tallied in a direct-mapped table that holds their
// bytes, so that a hit reads one cache line; what it evicts, and the long ones, go to a set.
class alignas(64) Gatherer {
public:
    // Adds the chunks between these cuts. The text lies in a Buffer, and may be read past its end.
    void add_chunks(const char* text, const u32* cuts, size_t count) {
        for (size_t at = 0; at < count; ++at) {
            // A lone space stays with the next chunk, which halves the chunks of spaced text.
            const char* start = text + cuts[at];
            if (cuts[at + 1] - cuts[at] == 1 && *start == ' ' && at + 1 < count) ++at;
            size_t size = text + cuts[at + 1] - start;
            if (size >= sizeof(Key)) {
                add({start, size});
                continue;
            }
            Key key = {load<u64>(start) & kMasks[size][0],
                       (load<u64>(start + 8) & kMasks[size][1]) | u64{size} << 56};
            Slot& slot = slots_[(key[0] + key[1] * kOtherMultiplier) * kMultiplier >> (64 - kBits)];
            if ((slot.key[0] ^ key[0]) | (slot.key[1] ^ key[1])) {
                evict(slot);
                slot.key = key;
            }
            ++slot.count;
        }
    }

    void add(std::string_view chunk, u64 count = 1) {
        chunks_.add(chunk, hash_bytes(chunk), count);
    }

    size_t memory_bytes() const { return chunks_.memory_bytes(); }

    // Calls visit(chunk, count) for all that was added, and forgets it.
    template <class Visit>
    void drain(Visit visit) {
        for (Slot& slot : slots_) evict(slot);
        chunks_.each(visit);
        chunks_.clear();
    }

private:
    using Key = std::array<u64, 2>;  // up to 15 bytes, and their number in the last byte
    struct Slot {
        Key key;
        u64 count;
    };
    static constexpr int kBits = 15;
    static constexpr auto kMasks = [] {
        std::array<Key, sizeof(Key)> masks{};
        for (size_t size = 0; size < masks.size(); ++size)
            for (size_t at = 0; at < size; ++at) masks[size][at / 8] |= u64{0xFF} << at % 8 * 8;
        return masks;
    }();

    void evict(Slot& slot) {
        if (!slot.count) return;
        add({reinterpret_cast<const char*>(slot.key.data()), size_t(slot.key[1] >> 56)},
            std::exchange(slot.count, 0));
    }

    Table<Slot> slots_{size_t{1} << kBits};
    WordSet chunks_;
};

}  // namespace lodestar::train
