#include "cluster_bpe.hpp"

namespace lodestar {
namespace {

constexpr string_view kSpaceMark = "\xC4\xA0";  // U+0120

}  // namespace

ClusterBpe::ClusterBpe(std::shared_ptr<const Vocabulary> tokens, std::span<const Merge> merges,
                       ClusterOptions options)
    : Model(std::move(tokens)),
      options_(std::move(options)),
      table_(merges, vocabulary().id_bound()),
      unknown_(vocabulary().find(options_.unk_token)) {}

const char* ClusterBpe::symbol_end(const char* start, const char* end) const {
    if (!options_.graphemes) return start + utf8::length(*start);
    const char* at = start;
    const auto applies = [&](const Join& join) {
        if (!string_view(start, at).ends_with(join.ending)) return false;
        const string_view next = string_view(at, end).substr(0, join.first.size());
        return join.first <= next && next <= join.last;
    };
    do {
        at = options_.graphemes->cluster_end(at, end);
    } while (at < end && std::any_of(options_.joins.begin(), options_.joins.end(), applies));
    return at;
}

// Merges the known symbols that have gathered. `bounds` has where each begins, and the last ends.
void ClusterBpe::flush(Buffer<Token>& out, ModelScratch& scratch) const {
    scratch.rows.assign(1, {0, u32(scratch.symbols.size())});
    scratch.merge(table_, options_.dropout);
    scratch.write_tokens(out);
    scratch.symbols.clear();
}

void ClusterBpe::tokens(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const {
    const char *const begin = piece.data(), *const end = begin + piece.size();
    scratch.symbols.clear();
    scratch.bounds.assign(1, 0);
    // An unknown symbol merges with nothing, not even where a merge names the unknown token.
    const auto add = [&](u32 id, const char* stop) {
        if (id == kNone) {
            if (scratch.symbols.size()) flush(out, scratch);
            out.push({require_unknown(unknown_), scratch.bounds.back(), u32(stop - begin)});
            scratch.bounds.clear();
        } else {
            scratch.symbols.push(id);
        }
        scratch.bounds.push(u32(stop - begin));
    };
    for (const char *at = begin, *stop; at < end; at = stop) {
        const bool is_mark = at == begin && piece.starts_with(kSpaceMark);
        stop = is_mark ? at + kSpaceMark.size() : symbol_end(at, end);
        const u32 id = vocabulary().find({at, stop});
        if (id != kNone || !options_.unk_fallback) {
            add(id, stop);
            continue;
        }
        for (const char* next; at < stop; at = next) {
            next = at + utf8::length(*at);
            add(vocabulary().find({at, next}), next);
        }
    }
    if (scratch.symbols.size()) flush(out, scratch);
}

}  // namespace lodestar
