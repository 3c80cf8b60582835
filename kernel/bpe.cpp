#include "bpe.hpp"

#include "byte_alphabet.hpp"

namespace lodestar {
namespace {

// Symbols and their bytes are counted in 32 bits. Spelling and byte fallback add to a piece.
void check_countable(u64 bytes) {
    if (bytes >= kNone) [[unlikely]]
        throw std::invalid_argument("one word of the text comes to 4 GiB in the model; divide it");
}

// Turns positions in a piece's spelling in the byte alphabet into positions in the piece.
void count_in_bytes(string_view spelled, std::span<Token> tokens) {
    u32 read = 0, characters = 0;
    const auto characters_through = [&](u32 position) {
        for (; read <= position; ++read) characters += !utf8::continues(spelled[read]);
        return characters;
    };
    for (Token& token : tokens) {
        token.begin = characters_through(token.begin) - 1;
        token.end = characters_through(token.end - 1);
    }
}

}  // namespace

Bpe::Bpe(std::shared_ptr<const Vocabulary> tokens, std::span<const Merge> merges,
         BpeOptions options)
    : Model(std::move(tokens)),
      options_(std::move(options)),
      table_(merges, vocabulary().id_bound()),
      unknown_(options_.unk_token ? vocabulary().find(*options_.unk_token) : kNone),
      byte_pieces_(vocabulary().byte_pieces()) {
    for (u32 id = 0; id < vocabulary().id_bound(); ++id) {
        if (!vocabulary().has(id)) continue;
        const string_view token = vocabulary().token(id);
        if (!token.empty() && token.size() == utf8::length(token[0]))
            character_ids_.set(utf8::peek(token.data()), id);
    }
    if (has_affix() || is_random()) return;
    if (options_.raw_bytes) {
        byte_symbols_.emplace(vocabulary(), merges, table_);
        if (options_.spans_words || PhraseSymbols::pays(vocabulary(), merges))
            prepare_for_phrases(merges);
    } else if (!options_.ignore_merges) {
        // With no unknown token, a character that is dropped shifts the offsets of the whole piece.
        const bool covered = never_needs_unknown(merges);
        if (covered || options_.unk_token)
            junctions_ = std::make_unique<JunctionCutter>(vocabulary(), merges,
                                                          covered ? nullptr : &character_ids_);
    }
}

void Bpe::prepare_for_phrases(std::span<const Merge> merges) {
    for (const u32 character : byte_alphabet::kCharacter)
        if (character_ids_[character] == kNone) return;
    const size_t early = PhraseSymbols::early(vocabulary(), merges, table_);
    BpeOptions plain = options_;
    plain.ignore_merges = plain.spans_words = false;
    phrase_symbols_ = std::make_unique<PhraseSymbols>(
        std::make_unique<Bpe>(shared_vocabulary(), merges.first(early), plain), merges, early);
}

// Whether every character without a token becomes byte pieces, and these never merge.
bool Bpe::never_needs_unknown(std::span<const Merge> merges) const {
    if (!options_.byte_fallback) return false;
    std::vector<bool> is_byte_piece(vocabulary().id_bound());
    for (u32 byte = 0; byte < 256; ++byte) {
        const bool occurs =
            byte < 0x80 ? character_ids_[byte] == kNone : byte < 0xF5 && byte >> 1 != 0x60;
        if (!occurs) continue;
        if (byte_pieces_[byte] == kNone) return false;
        is_byte_piece[byte_pieces_[byte]] = true;
    }
    return std::none_of(merges.begin(), merges.end(), [&](const Merge& merge) {
        return is_byte_piece[merge.left] || is_byte_piece[merge.right];
    });
}

string_view Bpe::spelling(string_view piece, ModelScratch& scratch) const {
    return options_.raw_bytes ? byte_alphabet::spell(piece, scratch.spelled) : piece;
}

u32 Bpe::whole_token(string_view piece, ModelScratch& scratch) const {
    if (!options_.ignore_merges || is_random()) return kNone;
    return vocabulary().find(spelling(piece, scratch));
}

// Appends the symbols as one row, and sets `bounds` to the running sum of their lengths.
void Bpe::split_into_symbols(string_view spelled, ModelScratch& scratch) const {
    check_countable(spelled.size());
    const u32 first = u32(scratch.symbols.size());
    scratch.bounds.assign(1, 0);
    const auto add = [&](u32 id, size_t length) {
        scratch.symbols.push(id);
        scratch.bounds.push(scratch.bounds.back() + u32(length));
    };
    size_t unknown_length = 0;
    const auto flush_unknown = [&] {
        if (unknown_length) add(require_unknown(unknown_), std::exchange(unknown_length, 0));
    };
    const auto has_piece = [&](char byte) { return byte_pieces_[u8(byte)] != kNone; };

    const char* const end = spelled.data() + spelled.size();
    for (const char* at = spelled.data(); at < end;) {
        const char* start = at;
        u32 id = character_ids_[utf8::next(at)];
        const string_view character(start, at);
        string_view symbol = character;
        if (has_affix()) {
            Bytes& text = scratch.symbol_text;
            text.clear();
            if (start != spelled.data()) text.append(options_.prefix);
            text.append(character);
            if (at == end) text.append(options_.suffix);
            symbol = view(text);
            scratch.pulse.add(symbol.size());
            if (symbol.size() > character.size()) id = vocabulary().find(symbol);
        }
        if (id != kNone) {
            flush_unknown();
            add(id, character.size());
        } else if (options_.byte_fallback && std::all_of(symbol.begin(), symbol.end(), has_piece)) {
            check_countable(scratch.bounds.back() + unknown_length + symbol.size() + u64(end - at));
            for (const char byte : symbol) add(byte_pieces_[u8(byte)], 1);
        } else if (options_.unk_token) {
            if (!options_.fuse_unk) flush_unknown();
            unknown_length += character.size();
        }
    }
    flush_unknown();
    scratch.rows.push({first, u32(scratch.symbols.size())});
}

void Bpe::first_symbols(Texts pieces, size_t* sizes, ModelScratch& scratch) const {
    if (phrase_symbols_) return phrase_symbols_->write(pieces, sizes, scratch);
    Buffer<u32>& symbols = scratch.symbols;
    symbols.clear();
    scratch.rows.clear();
    for (size_t at = 0; at < pieces.size(); ++at) {
        if (!byte_symbols_ || !byte_symbols_->write(pieces[at], symbols, scratch.rows)) {
            const u32 id = whole_token(pieces[at], scratch);
            id != kNone ? symbols.push(id)
                        : split_into_symbols(spelling(pieces[at], scratch), scratch);
        }
        sizes[at] = symbols.size();
    }
}

void Bpe::ids(Texts pieces, Ids& out, size_t* sizes, ModelScratch& scratch) const {
    first_symbols(pieces, sizes, scratch);
    scratch.merge(table_, options_.dropout);

    // One loop for all the pieces, whose ends no branch could guess. Each symbol gives way to the
    // number of ids before it.
    Buffer<u32>& symbols = scratch.symbols;
    symbols.push(kNone);
    const size_t start = out.size();
    u32 *const ids = out.room(symbols.size()), count = 0;
    for (u32& symbol : symbols) {
        const u32 id = ids[count] = std::exchange(symbol, count);
        count += id != kNone;
    }
    out.end_at(ids + count);
    for (size_t& size : std::span(sizes, pieces.size())) size = start + symbols[size];
    if (byte_symbols_ && options_.ignore_merges) prefer_whole(pieces, start, out, sizes, scratch);
}

// Merging bytes is quicker than the look-up, and one token that it gives is the whole piece. So
// only a piece that came to several may have to be replaced. Their ids begin at `start`.
void Bpe::prefer_whole(Texts pieces, size_t start, Ids& out, size_t* sizes,
                       ModelScratch& scratch) const {
    size_t dropped = 0;
    for (size_t at = 0, begin = start, end; at < pieces.size(); ++at, begin = end) {
        end = sizes[at];
        bool may_be = byte_symbols_->may_be_token(pieces[at]);
        may_be &= end - begin > 1;
        if (const u32 id = may_be ? whole_token(pieces[at], scratch) : kNone; id != kNone) {
            out[begin - dropped] = id;
            dropped += end - begin - 1;
        } else if (dropped) {
            std::copy(&out[begin], &out[end], &out[begin - dropped]);
        }
        sizes[at] = end - dropped;
    }
    out.resize(out.size() - dropped);
}

// Where every byte has a token, each token covers the bytes that it spells.
void Bpe::tokens_from_ids(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const {
    Ids found;
    size_t size;
    ids({&piece, 1}, found, &size, scratch);
    u32 end = 0;
    for (const u32 id : found) {
        const u32 begin = std::exchange(end, end + phrase_symbols_->length(id));
        out.push({id, begin, end});
    }
}

void Bpe::tokens(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const {
    if (phrase_symbols_) return tokens_from_ids(piece, out, scratch);
    if (const u32 id = whole_token(piece, scratch); id != kNone)
        return out.push({id, 0, u32(piece.size())});
    const string_view spelled = spelling(piece, scratch);
    scratch.symbols.clear();
    scratch.rows.clear();
    split_into_symbols(spelled, scratch);
    scratch.merge(table_, options_.dropout);
    const size_t first = out.size();
    scratch.write_tokens(out);
    if (options_.raw_bytes) count_in_bytes(spelled, {out.begin() + first, out.end()});
}

}  // namespace lodestar
