#include "byte_symbols.hpp"

#include "byte_alphabet.hpp"

namespace lodestar {
namespace {

constexpr u32 kNoRank = MergeTable::kNoRank, kLacksLastByte = 1u << 31;

// What a token's bytes are, as far as characters' edges go.
struct Shape {
    u32 first_character = kNone, last_character = kNone;  // where they are whole
    u8 first = 0, last = 0;
    bool is_head = false;  // the beginning of one character, without its end
    bool is_tail = false;  // nothing but bytes that continue a character
};

Shape shape_of(string_view bytes) {
    Shape shape{.first = u8(bytes.front()), .last = u8(bytes.back())};
    size_t last_start = bytes.size() - 1;
    while (last_start && utf8::continues(bytes[last_start])) --last_start;
    if (utf8::continues(bytes[0])) {
        shape.is_tail = last_start == 0;
    } else {
        shape.is_head = bytes.size() < utf8::length(bytes[0]);
        if (!shape.is_head) shape.first_character = utf8::peek(bytes.data());
    }
    if (!shape.is_tail && bytes.size() - last_start == utf8::length(bytes[last_start]))
        shape.last_character = utf8::peek(&bytes[last_start]);
    return shape;
}

// One of the two bytes is a lead or a continuing byte, which six bits tell apart.
size_t edge(u8 neighbour, u8 own) { return size_t{neighbour} << 6 | (own & 63); }

}  // namespace

ByteSymbols::ByteSymbols(const Vocabulary& vocabulary, std::span<const Merge> merges,
                         const MergeTable& table)
    : claims_head_(256 * 64, kNoRank),
      claims_tail_(256 * 64, kNoRank),
      filter_(std::bit_ceil(vocabulary.id_bound() / 8 + 1)) {
    Bytes bytes;
    for (u32 byte = 0; byte < 256; ++byte) {
        const char one = char(byte);
        byte_ids_[byte] = vocabulary.find(byte_alphabet::spell({&one, 1}, bytes));
    }

    std::vector<Shape> shapes(vocabulary.id_bound());
    std::vector<u32> whole_characters, heads;
    for (u32 id = 0; id < vocabulary.id_bound(); ++id) {
        if (!vocabulary.has(id) || !byte_alphabet::read(vocabulary.token(id), bytes)) continue;
        if (bytes.empty()) continue;
        shapes[id] = shape_of(view(bytes));
        const auto [word, bits] = filter_bits(view(bytes));
        filter_[word] |= bits;
        if (shapes[id].is_head && bytes.size() == 2 && u8(bytes[0]) < 0xF0 &&
            utf8::continues(bytes[1]))
            heads.push_back(id);
        if (bytes.size() > 1 && bytes.size() == utf8::length(bytes[0]) &&
            utf8::is_valid(view(bytes)))
            whole_characters.push_back(id);
    }

    std::vector<u32> first_use(vocabulary.id_bound(), kNoRank);
    const auto lower = [](u32& lowest, u32 rank) { lowest = std::min(lowest, rank); };
    for (const Merge& merge : merges) {
        const Shape left = shapes[merge.left], right = shapes[merge.right];
        if ((left.last | right.first) < 0x80) continue;
        const u32 rank = table.rank_at(size_t(&merge - merges.data()));
        lower(first_use[merge.left], rank);
        lower(first_use[merge.right], rank);
        if (right.is_head) lower(claims_head_[edge(left.last, right.first)], rank);
        if (left.is_tail) lower(claims_tail_[edge(right.first, left.last)], rank);
        if (left.last_character != kNone && right.first_character != kNone)
            junctions_.add(left.last_character, right.first_character);
    }

    for (const u32 id : heads)
        add_head(id, shapes[id].first, shapes[id].last, first_use[id], table);
    for (const u32 id : whole_characters) {
        byte_alphabet::read(vocabulary.token(id), bytes);
        const u32 rank = rank_to_build(view(bytes), id, table);
        if (rank < first_use[id]) characters_.set(utf8::peek(bytes.begin()), u64{rank} << 32 | id);
    }
}

// A token of two bytes starts each character of three in which they merge before the last two do.
void ByteSymbols::add_head(u32 token, u8 first, u8 second, u32 first_use, const MergeTable& table) {
    const char bytes[] = {char(first), char(second)};
    const u32 rank = rank_to_build({bytes, 2}, token, table);
    for (u32 last = 0; last < 64 && rank < first_use; ++last) {
        const u32 code = u32(first & 15) << 12 | u32(second & 63) << 6 | last,
                  id = byte_ids_[0x80 + last];
        if (code >= 0x800 && id != kNone && rank < table.rank(byte_ids_[second], id))
            characters_.set(code, u64{rank} << 32 | kLacksLastByte | token);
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

bool ByteSymbols::write(string_view piece, Buffer<u32>& symbols, Buffer<Row>& rows) const {
    const char *const begin = piece.data(), *const end = begin + piece.size();
    u32 *out = symbols.room(piece.size()), all_bits = 0;
    Row* row = rows.room(piece.size());
    const auto place = [&] { return u32(out - symbols.begin()); };
    row->begin = place();
    // What is known of the edge before the next character; the piece's start is no place to cut.
    u32 previous = 0, tail = 0;
    for (const char* at = begin; at < end;) {
        const char* start = at;
        const u32 code = utf8::next(at);
        if (code < 0x80) {
            all_bits |= * out++ = byte_ids_[code];
            previous = code;
            tail = kNoRank;
            continue;
        }
        const u32 head = start == begin ? kNoRank : claims_head_[edge(u8(start[-1]), u8(*start))];
        const bool joined = junctions_.joins(previous, code);
        const bool parts = (std::min(head, tail) == kNoRank) & !joined;
        // A row of one symbol needs no merging, and is not kept.
        row->end = place();
        const u32 row_begin = parts ? row->end : row->begin;
        row += parts & (row->end - row->begin > 1);
        row->begin = row_begin;

        previous = code;
        tail = at == end ? kNoRank : claims_tail_[edge(u8(*at), u8(at[-1]))];
        if (const u64 character = characters_[code]; character >> 32 < std::min(head, tail)) {
            out[0] = u32(character) & ~kLacksLastByte;
            out[1] = byte_ids_[u8(at[-1])];
            out += 1 + (u32(character) >= kLacksLastByte);
        } else {
            for (; start < at; ++start) all_bits |= * out++ = byte_ids_[u8(*start)];
        }
    }
    if (all_bits == kNone) return false;
    row->end = place();
    symbols.end_at(out);
    rows.end_at(row + 1);
    return true;
}

}  // namespace lodestar
