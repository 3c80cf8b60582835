#include "placing.hpp"

namespace lodestar {
namespace {

class Placer {
public:
    Placer(const Pipeline& pipeline, TextView original, Workspace& work)
        : pipeline_(pipeline), model_(*pipeline.model), original_(original), work_(work) {}

    void add_segment(TextView segment, size_t limit) {
        Chain& chain = work_.scratch.cutting;
        chain.run(pipeline_.pre_tokenizers, segment, limit);
        for (size_t at = 0; at < chain.size(); ++at, ++word_) add_piece(chain.piece(at));
    }

    void add_token(u32 id, TextView piece) {
        push(id, span_of(piece, 0, piece.size()), piece.bytes);
        ++word_;
    }

    PlacedTokens result;

private:
    void add_piece(TextView piece) {
        if (!model_.cutter()) return add_fragment(piece);
        model_.cutter()->for_each_run(piece.bytes, [&](const u32* bounds, size_t count) {
            for (size_t at = 0; at < count; ++at)
                add_fragment(piece.cut(size_t{bounds[at]}, bounds[at + 1]));
        });
    }

    // The cache holds each token as three values: id, begin and end.
    void add_fragment(TextView fragment) {
        ModelScratch& scratch = work_.scratch.model;
        Ids& values = work_.scratch.ids;
        values.clear();
        const auto compute = [&](Texts, Ids& out, size_t* size) {
            scratch.tokens.clear();
            model_.tokens(fragment.bytes, scratch.tokens, scratch);
            for (const Token token : scratch.tokens)
                out.append(std::array{token.id, token.begin, token.end});
            *size = out.size();
        };
        const u32 bounds[] = {0, fragment.size()};
        if (size_t size; model_.is_random()) {
            compute({}, values, &size);
        } else {
            work_.piece_tokens.encode(fragment.begin(), bounds, bounds + 1, 1, values, compute);
        }
        scratch.pulse.add(fragment.size());

        for (size_t at = 0; at < values.size(); at += 3) {
            const u32 id = values[at], begin = values[at + 1], end = values[at + 2];
            push(
                id, span_of(fragment, begin, end),
                id == spelled_as_text_ ? fragment.bytes.substr(begin, end - begin) : string_view());
        }
    }

    void push(u32 id, Span span, string_view text) {
        const u32 text_begin = u32(result.texts.size());
        check_growth(result.texts.size() + text.size(), kNone);
        result.texts.append(text);
        result.tokens.push({id, word_, span, text_begin, u32(result.texts.size())});
    }

    // Byte fallback of a BPE prefix or suffix makes ranges that run off their piece. The oracle
    // then reads the numbers as bytes of the whole text, as far as they lie inside it.
    Span span_of(TextView piece, u32 begin, u32 end) const {
        if (end <= piece.size()) [[likely]]
            return {piece.spans[begin].begin, piece.spans[end - 1].end};
        if (begin >= original_.size()) return {begin, end};
        const u32 first = original_.spans[begin].begin;
        if (end > original_.size()) return {first, first + 2};
        return {first,
                end < original_.size() ? original_.spans[end].begin : original_.spans[end - 1].end};
    }

    const Pipeline& pipeline_;
    const Model& model_;
    TextView original_;
    Workspace& work_;
    u32 word_ = 0, spelled_as_text_ = model_.id_spelled_as_text();
};

}  // namespace

PlacedTokens place_tokens(const Pipeline& pipeline, Source source, u64 seed, Workspace& work) {
    const TextView text = work.read(source.read(work.scratch.text), true);
    work.scratch.model.random_state = seed;
    Placer placer(pipeline, text, work);
    for_each_segment(
        pipeline, text, work,
        [&](TextView segment, size_t limit) { placer.add_segment(segment, limit); },
        [&](u32 id, TextView piece) { placer.add_token(id, piece); });
    return std::move(placer.result);
}

void trim_offsets(PlacedTokens& placed, const Vocabulary& vocabulary, const CharSet& spaces,
                  bool add_prefix_space) {
    for (PlacedTokens::Placed& token : placed.tokens) {
        const string_view text = placed.string_of(token, vocabulary);
        const char *const begin = text.data(), *const end = begin + text.size();
        const u32 leading = u32(utf8::count({begin, spaces.skip(begin, end)}));
        const u32 trailing = u32(utf8::count({spaces.skip_back(begin, end), end}));
        Span& span = token.span;
        if (leading) {
            const bool is_first = span.begin == 0 || &token == placed.tokens.begin();
            const bool was_added = add_prefix_space && is_first && leading == 1;
            span.begin = std::min(was_added ? span.begin : span.begin + leading, span.end);
        }
        if (trailing && trailing <= span.end) span.end = std::max(span.end - trailing, span.begin);
    }
}

}  // namespace lodestar
