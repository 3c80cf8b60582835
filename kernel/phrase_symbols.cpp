#include "phrase_symbols.hpp"

#include "byte_alphabet.hpp"
#include "cache.hpp"

namespace lodestar {

struct PhraseScratch {
    Bytes text;
    Buffer<u32> bounds;
    Ids ids;
    Cache cache;
};

namespace {

constexpr size_t kSampled = 1024, kOneIn = 128;

bool crosses_seam(const Vocabulary& vocabulary, const Merge& merge) {
    const string_view left = vocabulary.token(merge.left), right = vocabulary.token(merge.right);
    const auto& spelled = byte_alphabet::kCharacter;
    if (left.empty() || right.empty() || utf8::peek(right.data()) != spelled[' ']) return false;
    const u32 last = utf8::before(left.data() + left.size());
    return last < spelled[0] || last > spelled[' '];
}

// Lays the pieces end to end, and notes where their words begin and end.
void cut_at_seams(Texts pieces, Bytes& text, Buffer<u32>& bounds) {
    text.clear();
    bounds.assign(1, 0);
    for (const string_view piece : pieces) {
        if (text.size() + piece.size() >= kNone)
            throw std::invalid_argument("one word of the text comes to 4 GiB; divide it");
        const u32 start = u32(text.size()), size = u32(piece.size());
        text.append(piece);
        u32* out = bounds.room(size / 2 + 2);
        for (u32 at = 1; at < size; ++at) {
            *out = start + at;
            out += u32(piece[at] == ' ') & u32(u8(piece[at - 1]) > ' ');
        }
        *out++ = start + size;
        bounds.end_at(out);
    }
}

}  // namespace

bool PhraseSymbols::pays(const Vocabulary& vocabulary, std::span<const Merge> merges) {
    const size_t stride = merges.size() / kSampled + 1;
    size_t crossing = 0;
    for (size_t at = 0; at < merges.size(); at += stride)
        crossing += stride * crosses_seam(vocabulary, merges[at]);
    return crossing > merges.size() / kOneIn;
}

// A pair that is listed again takes the later rank, so it ends the early merges too.
size_t PhraseSymbols::early(const Vocabulary& vocabulary, std::span<const Merge> merges,
                            const MergeTable& table) {
    size_t at = 0;
    while (at < merges.size() && !crosses_seam(vocabulary, merges[at]) &&
           table.rank(merges[at].left, merges[at].right) == table.rank_at(at))
        ++at;
    return at;
}

PhraseSymbols::PhraseSymbols(std::unique_ptr<const Model> words, std::span<const Merge> merges,
                             size_t early)
    : words_(std::move(words)) {
    const Vocabulary& vocabulary = words_->vocabulary();
    for (u32 id = 0; id < vocabulary.id_bound(); ++id)
        lengths_.push_back(vocabulary.has(id) ? u32(utf8::count(vocabulary.token(id))) : 0);
    knows_junctions_ = find_junctions(merges, early);
}

// False if a later merge makes a token that is named before it, whose edges are then not one pair.
bool PhraseSymbols::find_junctions(std::span<const Merge> merges, size_t early) {
    struct Edges {
        u32 first = kNone, last = kNone;
    };
    std::vector<Edges> edges(words_->vocabulary().id_bound());
    const auto edges_of = [&](u32 id) {
        return edges[id].first == kNone ? edges[id] = {id, id} : edges[id];
    };
    for (size_t at = 0; at < merges.size(); ++at) {
        const Edges left = edges_of(merges[at].left), right = edges_of(merges[at].right);
        if (at < early) {
            edges_of(merges[at].result);
            continue;
        }
        if (edges[merges[at].result].first != kNone) return false;
        edges[merges[at].result] = {left.first, right.last};
        junctions_.add(left.last, right.first);
    }
    return true;
}

void PhraseSymbols::write(Texts pieces, size_t* sizes, ModelScratch& scratch) const {
    if (!scratch.phrases) scratch.phrases = std::make_shared<PhraseScratch>();
    auto& [text, bounds, ids, cache] = *scratch.phrases;
    cut_at_seams(pieces, text, bounds);
    ids.clear();
    cache.encode(
        text.begin(), bounds.begin(), bounds.begin() + 1, bounds.size() - 1, ids,
        [&](Texts words, Ids& out, size_t* ends) { words_->ids(words, out, ends, scratch); });
    scratch.pulse.add(text.size());
    scratch.symbols.swap(ids);
    scratch.rows.clear();
    const u32* const symbols = scratch.symbols.begin();
    Row* row = scratch.rows.room(scratch.symbols.size() / 2);
    u32 at = 0;
    for (const string_view piece : pieces) {
        u32 begin = at;
        for (size_t left = piece.size(); left;) {
            const u32 symbol = symbols[at++];
            left -= lengths_[symbol];
            const bool parts = !left || (knows_junctions_ & !junctions_.joins(symbol, symbols[at]));
            // A row of one symbol needs no merging, and is not kept.
            *row = {begin, at};
            row += parts & (at - begin > 1);
            begin = parts ? at : begin;
        }
        *sizes++ = at;
    }
    scratch.rows.end_at(row);
}

}  // namespace lodestar
