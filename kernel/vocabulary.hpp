// Tokens by id and ids by token.
#pragma once

#include <array>
#include <bit>
#include <cstdio>
#include <vector>

#include "hash.hpp"

namespace lodestar {

class Vocabulary {
public:
    static constexpr u32 kIdBits = 24, kIdMask = (1 << kIdBits) - 1;

    // `word` tells a token of up to eight bytes from all others of its size, so that only a longer
    // one has to be compared.
    struct Key {
        string_view text;
        u64 hash, word;

        Key() = default;
        Key(string_view token)
            : text(token),
              hash(hash_bytes(token)),
              word(token.size() <= 8 ? last_word(token) : hash) {}
        u32 size_bits() const { return u32(std::min<size_t>(text.size(), 9)) << kIdBits; }
    };

    explicit Vocabulary(size_t count) : slots_(std::bit_ceil(2 * count + 2)) {
        places_.reserve(count);
        pool_.room(0);
    }

    // Takes at most the `count` given. Of two equal tokens the later one is found.
    void add(string_view token, u32 id) { add_key(token, id); }
    void add_key(const Key& key, u32 id) {
        if (id >= places_.size()) places_.resize(size_t{id} + 1, Place{kNone, 0});
        places_[id] = {u32(pool_.size()), u32(key.text.size())};
        pool_.append(key.text);
        longest_ = std::max(longest_, key.text.size());
        Slot& slot = slots_[slot_of(key)];
        size_ += slot.sized_id == kNone;
        std::memcpy(slot.word, &key.word, sizeof key.word);
        slot.sized_id = key.size_bits() | id;
    }

    // Starts the load that adding or finding the token will need.
    Key fetch(const Key& key) const {
        prefetch(&slots_[key.hash & (slots_.size() - 1)]);
        return key;
    }

    // The id, or kNone.
    u32 find(string_view token) const { return find_key(token); }
    u32 find_key(const Key& key) const {
        const u32 found = slots_[slot_of(key)].sized_id;
        return found == kNone ? kNone : found & kIdMask;
    }

    bool has(u32 id) const { return id < places_.size() && places_[id].offset != kNone; }
    string_view token(u32 id) const { return {&pool_[places_[id].offset], places_[id].size}; }

    // How many tokens differ, and the bytes of the longest.
    size_t size() const { return size_; }
    size_t longest() const { return longest_; }
    // One more than the largest id.
    u32 id_bound() const { return u32(places_.size()); }

    // The id of each `<0xHH>` piece, or kNone.
    std::array<u32, 256> byte_pieces() const {
        std::array<u32, 256> ids;
        for (unsigned byte = 0; byte < 256; ++byte) {
            char name[8];
            std::snprintf(name, sizeof name, "<0x%02X>", byte);
            ids[byte] = find(name);
        }
        return ids;
    }

private:
    struct Slot {
        char word[8];
        u32 sized_id = kNone;
    };
    struct Place {
        u32 offset, size;
    };

    size_t slot_of(const Key& key) const {
        const size_t mask = slots_.size() - 1;
        for (size_t at = key.hash & mask;; at = (at + 1) & mask) {
            const Slot& slot = slots_[at];
            if (slot.sized_id == kNone) return at;
            if (load<u64>(slot.word) != key.word || (slot.sized_id & ~kIdMask) != key.size_bits())
                continue;
            if (key.text.size() <= 8 || token(slot.sized_id & kIdMask) == key.text) return at;
        }
    }

    std::vector<Slot> slots_;
    std::vector<Place> places_;
    Bytes pool_;
    size_t size_ = 0, longest_ = 0;
};

}  // namespace lodestar
