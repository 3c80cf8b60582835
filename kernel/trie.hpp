// A double-array trie over the tokens of a vocabulary.
#pragma once

#include <vector>

#include "vocabulary.hpp"

namespace lodestar {

class Trie {
public:
    static constexpr u32 kRoot = 0;

    explicit Trie(const Vocabulary& vocabulary);

    // The node that `text` leads to from the root, or kNone.
    u32 node_of(string_view text) const {
        u32 node = kRoot;
        for (size_t at = 0; at < text.size() && node != kNone; ++at) node = child(node, text[at]);
        return node;
    }

    // Calls `found(length, id)` for each key that goes on from `node` with a prefix of `text`.
    // Returns how many bytes it read.
    template <class Found>
    u32 for_each_prefix(u32 node, string_view text, Found found) const {
        u32 at = 0;
        for (; at < text.size() && (node = child(node, text[at])) != kNone; ++at)
            if (nodes_[node].id != kNone) found(at + 1, nodes_[node].id);
        return at;
    }

private:
    struct Node {
        u32 base = 0, parent = kNone, id = kNone;
    };

    u32 child(u32 node, char byte) const {
        const u32 place = nodes_[node].base + u8(byte);
        return nodes_[place].parent == node ? place : kNone;
    }

    void extend_to(size_t size);
    void add_chain(u32 node, string_view rest, u32 id, u32& first_free);
    u32 free_base(std::span<const u8> labels, u32& first_free);

    Buffer<Node> nodes_;
};

}  // namespace lodestar
