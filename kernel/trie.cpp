#include "trie.hpp"

#include <numeric>

namespace lodestar {
namespace {

// Entries are a byte, shifted by 32, and a place; the places ascend already.
void sort_by_byte(std::vector<u64>& entries, std::vector<u64>& spare) {
    if (entries.size() < 48) return std::sort(entries.begin(), entries.end());
    std::array<u32, 257> starts{};
    for (const u64 entry : entries) ++starts[(entry >> 32) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    spare.resize(entries.size());
    for (const u64 entry : entries) spare[starts[entry >> 32]++] = entry;
    entries.swap(spare);
}

}  // namespace

Trie::Trie(const Vocabulary& vocabulary) : nodes_(1024) {
    struct Key {
        string_view text;
        u32 id;
    };
    std::vector<Key> keys;
    for (u32 id = 0; id < vocabulary.id_bound(); ++id)
        if (vocabulary.has(id)) keys.push_back({vocabulary.token(id), id});

    // The keys of a node are a range of `keys`, sorted by their next byte when the node is built.
    struct Pending {
        u32 node, depth, begin, end;
    };
    std::vector<Pending> pending{{kRoot, 0, 0, u32(keys.size())}};
    std::vector<u8> labels;
    std::vector<u32> starts;
    std::vector<u64> order, spare;
    std::vector<Key> unsorted;
    u32 first_free = 256;
    while (!pending.empty()) {
        const auto [node, depth, begin, end] = pending.back();
        pending.pop_back();

        if (end - begin == 1) {
            add_chain(node, keys[begin].text.substr(depth), keys[begin].id, first_free);
            continue;
        }
        unsorted.assign(keys.begin() + begin, keys.begin() + end);
        order.clear();
        for (u32 at = 0; at < unsorted.size(); ++at) {
            const Key& key = unsorted[at];
            if (key.text.size() == depth)
                nodes_[node].id = key.id;
            else
                order.push_back(u64{u8(key.text[depth])} << 32 | at);
        }
        if (order.empty()) continue;
        sort_by_byte(order, spare);

        labels.clear();
        starts.clear();
        u32 place = begin;
        for (const u64 entry : order) {
            if (labels.empty() || labels.back() != entry >> 32) {
                labels.push_back(u8(entry >> 32));
                starts.push_back(place);
            }
            keys[place++] = unsorted[u32(entry)];
        }
        starts.push_back(place);

        const u32 base = free_base(labels, first_free);
        nodes_[node].base = base;
        for (size_t at = 0; at < labels.size(); ++at) {
            nodes_[base + labels[at]].parent = node;
            pending.push_back({base + labels[at], depth + 1, starts[at], starts[at + 1]});
        }
    }
    nodes_.shrink_to_fit();
}

// The rest of a key that shares no more nodes with another.
void Trie::add_chain(u32 node, string_view rest, u32 id, u32& first_free) {
    for (const char byte : rest) {
        const u8 label = u8(byte);
        const u32 base = free_base({&label, 1}, first_free);
        nodes_[node].base = base;
        nodes_[base + label].parent = node;
        node = base + label;
    }
    nodes_[node].id = id;
}

// The first base at which every label has a free place. Holes far behind the end are given up,
// which bounds the search and keeps a node near its parent.
u32 Trie::free_base(std::span<const u8> labels, u32& first_free) {
    first_free = std::max(first_free, u32(nodes_.size()) - 640);
    while (nodes_[first_free].parent != kNone) ++first_free;
    for (u32 base = first_free - labels[0];; ++base) {
        if (base + 512 > nodes_.size()) nodes_.resize(base + 512);
        const auto is_free = [&](u8 label) { return nodes_[base + label].parent == kNone; };
        if (std::all_of(labels.begin(), labels.end(), is_free)) return base;
    }
}

}  // namespace lodestar
