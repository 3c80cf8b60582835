#include "trie.hpp"

#include <numeric>

namespace lodestar {
namespace {

// A token on its way down. It carries its next bytes, since reading them anew would miss the cache.
struct Key {
    u64 ahead;
    u32 size, id;

    // 0 if the key ends at this depth, or else one more than its byte there.
    u32 rank(u32 depth) const { return size == depth ? 0 : 1 + u8(ahead >> depth % 8 * 8); }
};

// Stable, so that of two equal tokens the later stays last.
void sort_keys(std::span<Key> keys, u32 depth, std::vector<Key>& spare) {
    if (keys.size() < 24) {
        for (size_t next = 1; next < keys.size(); ++next) {
            const Key key = keys[next];
            size_t at = next;
            for (; at && keys[at - 1].rank(depth) > key.rank(depth); --at) keys[at] = keys[at - 1];
            keys[at] = key;
        }
        return;
    }
    std::array<u32, 258> starts{};
    for (const Key& key : keys) ++starts[key.rank(depth) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    spare.assign(keys.begin(), keys.end());
    for (const Key& key : spare) keys[starts[key.rank(depth)]++] = key;
}

}  // namespace

Trie::Trie(const Vocabulary& vocabulary) {
    std::vector<Key> keys, spare;
    keys.reserve(vocabulary.size());
    for (u32 id = 0; id < vocabulary.id_bound(); ++id)
        if (vocabulary.has(id)) keys.push_back({0, u32(vocabulary.token(id).size()), id});
    nodes_.room(3 * keys.size());
    extend_to(1024);

    // The keys of a node are a range of `keys`, sorted by their next byte when the node is built.
    struct Pending {
        u32 node, depth, begin, end;
    };
    std::vector<Pending> pending{{kRoot, 0, 0, u32(keys.size())}};
    u8 labels[256];
    u32 starts[257], first_free = 256;
    while (!pending.empty()) {
        auto [node, depth, begin, end] = pending.back();
        pending.pop_back();
        const std::span own(keys.data() + begin, end - begin);
        if (depth % 8 == 0)
            for (Key& key : own) key.ahead = load<u64>(vocabulary.token(key.id).data() + depth);
        if (own.size() == 1) {
            const auto& [ahead, size, id] = own[0];
            const string_view rest =
                size - depth <= 8 - depth % 8
                    ? string_view(reinterpret_cast<const char*>(&ahead) + depth % 8, size - depth)
                    : vocabulary.token(id).substr(depth);
            add_chain(node, rest, id, first_free);
            continue;
        }

        sort_keys(own, depth, spare);
        for (; begin < end && keys[begin].size == depth; ++begin) nodes_[node].id = keys[begin].id;
        size_t count = 0;
        for (u32 at = begin, last = 0; at < end; ++at) {
            if (std::exchange(last, keys[at].rank(depth)) == keys[at].rank(depth)) continue;
            labels[count] = u8(last - 1);
            starts[count++] = at;
        }
        if (!count) continue;
        starts[count] = end;

        const u32 base = free_base({labels, count}, first_free);
        nodes_[node].base = base;
        for (size_t at = 0; at < count; ++at) {
            nodes_[base + labels[at]].parent = node;
            pending.push_back({base + labels[at], depth + 1, starts[at], starts[at + 1]});
        }
    }
}

void Trie::extend_to(size_t size) {
    while (nodes_.size() < size) nodes_.push({});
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
        extend_to(base + 512);
        const auto is_free = [&](u8 label) { return nodes_[base + label].parent == kNone; };
        if (std::all_of(labels.begin(), labels.end(), is_free)) return base;
    }
}

}  // namespace lodestar
