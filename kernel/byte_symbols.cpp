#include "byte_symbols.hpp"

#include "byte_alphabet.hpp"

namespace lodestar {
namespace {

constexpr u32 kNoRank = MergeTable::kNoRank;

// What a token's bytes are, as far as characters' edges go.
struct Shape {
    u8 first = 0, last = 0;
    bool is_head = false;  // the beginning of one character, without its end
    bool is_tail = false;  // nothing but bytes that continue a character
};

Shape shape_of(string_view bytes) {
    const bool rest_continues = std::all_of(bytes.begin() + 1, bytes.end(), utf8::continues);
    return {u8(bytes.front()), u8(bytes.back()),
            rest_continues && bytes.size() < utf8::length(bytes[0]),
            rest_continues && utf8::continues(bytes[0])};
}

// One of the two bytes is a lead or a continuing byte, which six bits tell apart.
size_t edge(u8 neighbour, u8 own) { return size_t{neighbour} << 6 | (own & 63); }

}  // namespace

ByteSymbols::ByteSymbols(const Vocabulary& vocabulary, std::span<const Merge> merges,
                         const MergeTable& table)
    : claims_head_(256 * 64, kNoRank), claims_tail_(256 * 64, kNoRank) {
    Bytes bytes;
    for (u32 byte = 0; byte < 256; ++byte) {
        const char one = char(byte);
        byte_ids_[byte] = vocabulary.find(byte_alphabet::spell({&one, 1}, bytes));
    }

    std::vector<Shape> shapes(vocabulary.id_bound());
    std::vector<u32> whole_characters;
    for (u32 id = 0; id < vocabulary.id_bound(); ++id) {
        if (!vocabulary.has(id) || !byte_alphabet::read(vocabulary.token(id), bytes)) continue;
        if (bytes.empty()) continue;
        shapes[id] = shape_of(view(bytes));
        if (bytes.size() > 1 && bytes.size() == utf8::length(bytes[0]) &&
            utf8::is_valid(view(bytes)))
            whole_characters.push_back(id);
    }

    std::vector<u32> first_use(vocabulary.id_bound(), kNoRank);
    for (u32 rank = u32(merges.size()); rank--;) {
        const Shape left = shapes[merges[rank].left], right = shapes[merges[rank].right];
        first_use[merges[rank].left] = first_use[merges[rank].right] = rank;
        if (right.is_head) claims_head_[edge(left.last, right.first)] = rank;
        if (left.is_tail) claims_tail_[edge(right.first, left.last)] = rank;
    }

    for (const u32 id : whole_characters) {
        byte_alphabet::read(vocabulary.token(id), bytes);
        const u32 rank = rank_to_build(view(bytes), id, table);
        if (rank < first_use[id]) characters_.set(utf8::peek(bytes.begin()), u64{rank} << 32 | id);
    }
}

// The highest rank among the merges that turn the bytes into `token`; kNoRank if they do not.
u32 ByteSymbols::rank_to_build(string_view character, u32 token, const MergeTable& table) const {
    std::vector<u32> symbols;
    for (const char byte : character) symbols.push_back(byte_ids_[u8(byte)]);
    if (std::count(symbols.begin(), symbols.end(), kNone)) return kNoRank;
    u32 highest = 0;
    while (symbols.size() > 1) {
        std::pair<u32, size_t> best{kNoRank, 0};
        for (size_t at = 0; at + 1 < symbols.size(); ++at)
            best = std::min(best, {table.rank(symbols[at], symbols[at + 1]), at});
        if (best.first == kNoRank) return kNoRank;
        highest = std::max(highest, best.first);
        symbols[best.second] = table.result(best.first);
        symbols.erase(symbols.begin() + std::ptrdiff_t(best.second) + 1);
    }
    return symbols[0] == token ? highest : kNoRank;
}

u32 ByteSymbols::write(string_view piece, u32* out) const {
    const char *const begin = piece.data(), *const end = begin + piece.size();
    u32 *next_out = out, all_bits = 0;
    for (const char* at = begin; at < end;) {
        if (u8(*at) < 0x80) {
            all_bits |= * next_out++ = byte_ids_[u8(*at++)];
            continue;
        }
        const char* start = at;
        const u64 character = characters_[utf8::next(at)];
        const u32 head = start == begin ? kNoRank : claims_head_[edge(u8(start[-1]), u8(*start))];
        const u32 tail = at == end ? kNoRank : claims_tail_[edge(u8(*at), u8(at[-1]))];
        if (character >> 32 < std::min(head, tail)) {
            *next_out++ = u32(character);
        } else {
            for (; start < at; ++start) all_bits |= * next_out++ = byte_ids_[u8(*start)];
        }
    }
    return all_bits == kNone ? kNone : u32(next_out - out);
}

}  // namespace lodestar
