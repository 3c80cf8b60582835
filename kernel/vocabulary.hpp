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
    static constexpr u32 kIdBits = 24;

    explicit Vocabulary(size_t count) : slots_(std::bit_ceil(2 * count + 2), Slot{0, kNone}) {
        places_.reserve(count);
        pool_.room(0);
    }

    // Takes at most the `count` given. Of two equal tokens the later one is found.
    void add(string_view token, u32 id) {
        if (id >= places_.size()) places_.resize(size_t{id} + 1, Place{kNone, 0});
        places_[id] = {u32(pool_.size()), u32(token.size())};
        pool_.append(token);
        const u64 hash = hash_bytes(token);
        slots_[slot_of(token, hash)] = {u32(hash >> 32), id};
    }

    // The id, or kNone.
    u32 find(string_view token) const { return slots_[slot_of(token, hash_bytes(token))].id; }

    bool has(u32 id) const { return id < places_.size() && places_[id].offset != kNone; }
    string_view token(u32 id) const { return {&pool_[places_[id].offset], places_[id].size}; }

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
        u32 tag, id;
    };
    struct Place {
        u32 offset, size;
    };

    size_t slot_of(string_view text, u64 hash) const {
        const size_t mask = slots_.size() - 1;
        for (size_t at = hash & mask;; at = (at + 1) & mask) {
            const Slot slot = slots_[at];
            if (slot.id == kNone || (slot.tag == hash >> 32 && token(slot.id) == text)) return at;
        }
    }

    std::vector<Slot> slots_;
    std::vector<Place> places_;
    Bytes pool_;
};

}  // namespace lodestar
