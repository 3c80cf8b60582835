#include "placing.hpp"

namespace lodestar {
namespace {

class Placer {
public:
    Placer(const Pipeline& pipeline, TextView original, Workspace& work, PlacedTokens& out)
        : pipeline_(pipeline),
          model_(*pipeline.model),
          original_(original),
          work_(work),
          out_(out) {}

    void add_segment(TextView segment, size_t limit, bool open) {
        Chain& chain = work_.scratch.cutting;
        cut_segment(pipeline_, segment, limit, open, chain);
        chain.go_on(Steps(pipeline_.pre_tokenizers).subspan(pipeline_.before_cutter().size()));
        if (!model_.cutter()) {
            const Ranges& pieces = chain.ranges();
            add_fragments(chain.whole(), pieces.begins.begin(), pieces.ends.begin(), pieces.size(),
                          1);
            return;
        }
        for (size_t at = 0; at < chain.size(); ++at, ++word_) {
            const TextView piece = chain.piece(at);
            model_.cutter()->for_each_run(piece.bytes, [&](const u32* bounds, size_t count) {
                add_fragments(piece, bounds, bounds + 1, count, 0);
            });
        }
    }

    void add_token(u32 id, TextView piece) {
        push(id, span_of(piece, 0, piece.size()), piece.bytes);
        ++word_;
    }

private:
    // For each fragment the cache holds the number of its tokens, then each one's id, begin and
    // end.
    void add_fragments(TextView text, const u32* begins, const u32* ends, size_t count,
                       u32 words_each) {
        ModelScratch& scratch = work_.scratch.model;
        Ids& values = work_.scratch.ids;
        values.clear();
        const auto fragment_at = [&](size_t at) { return text.cut(size_t{begins[at]}, ends[at]); };
        const auto compute = [&](Texts fragments, Ids& out, size_t* sizes) {
            for (const string_view fragment : fragments) {
                scratch.tokens.clear();
                model_.tokens(fragment, scratch.tokens, scratch);
                out.push(u32(scratch.tokens.size()));
                for (const Token token : scratch.tokens)
                    out.append(std::array{token.id, token.begin, token.end});
                *sizes++ = out.size();
            }
        };
        if (model_.is_random()) {
            for (size_t at = 0, size; at < count; ++at)
                compute(std::array{fragment_at(at).bytes}, values, &size);
        } else {
            work_.piece_tokens.encode(text.begin(), begins, ends, count, values, compute);
        }

        const u32* value = values.begin();
        for (size_t at = 0; at < count; ++at, word_ += words_each) {
            const TextView fragment = fragment_at(at);
            u32 judged = kNone;  // The byte pieces of a run all have its range: it is judged once.
            for (u32 left = *value++; left; --left, value += 3) {
                const u32 id = value[0], begin = value[1], end = value[2];
                string_view spelled;
                if (id == spelled_as_text_ && std::exchange(judged, begin) != begin) {
                    const string_view run = fragment.bytes.substr(begin, end - begin);
                    if (!model_.writes_as_bytes(run)) spelled = run;
                }
                push(id, span_of(fragment, begin, end), spelled);
            }
            scratch.pulse.add(fragment.size());
        }
    }

    void push(u32 id, Span span, string_view text) {
        const u32 text_begin = u32(out_.texts.size());
        check_growth(out_.texts.size() + text.size(), kNone);
        out_.texts.append(text);
        out_.tokens.push({id, word_, span, text_begin, u32(out_.texts.size())});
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
    PlacedTokens& out_;
    u32 word_ = 0, spelled_as_text_ = model_.id_spelled_as_text();
};

}  // namespace

void place_tokens(const Pipeline& pipeline, Source source, u64 seed, Workspace& work,
                  PlacedTokens& out, bool open) {
    const TextView text = work.read(source, true, pipeline.vectorized);
    work.scratch.model.random_state = seed;
    out.tokens.room(text.size() / 4);
    Placer placer(pipeline, text, work, out);
    for_each_segment(
        pipeline, text, open, work,
        [&](TextView segment, size_t limit, bool is_open) {
            placer.add_segment(segment, limit, is_open);
        },
        [&](u32 id, TextView piece) { placer.add_token(id, piece); });
}

Span Trim::of(Span span, string_view token, bool is_first, const CharSet& spaces) const {
    const char *const begin = token.data(), *const end = begin + token.size();
    const u32 leading = u32(utf8::count({begin, spaces.skip(begin, end)}));
    const u32 trailing = u32(utf8::count({spaces.skip_back(begin, end), end}));
    if (leading) {
        const bool is_prefix = add_prefix_space && (span.begin == 0 || (is_first && opens));
        span.begin =
            std::min(is_prefix && leading == 1 ? span.begin : span.begin + leading, span.end);
    }
    if (trailing && trailing <= span.end) span.end = std::max(span.end - trailing, span.begin);
    return span;
}

}  // namespace lodestar
