#include "placing.hpp"

namespace lodestar {
namespace {

// A token as the cache holds it, after its id: the bytes of its unit that it covers.
struct Packed {
    static constexpr u32 kLongestUnit = 1024, kBits = 11, kMask = (1 << kBits) - 1;
    static constexpr u32 kEndsWord = 1 << 2 * kBits, kEndsUnit = 2 * kEndsWord;
    // What stands alone for a unit that has no token, and for one whose tokens do not fit.
    static constexpr u32 kNoToken = kEndsUnit, kUnfit = kEndsUnit | 1;

    u32 bits;

    u32 begin() const { return bits & kMask; }
    u32 end() const { return bits >> kBits & kMask; }
};

// With these for spans, the steps trace each byte to its place in the unit.
constexpr auto kOwnPlaces = [] {
    std::array<Span, Packed::kLongestUnit + Buffer<Span>::kSlack> spans{};
    for (u32 at = 0; at < spans.size(); ++at) spans[at] = {at, at + 1};
    return spans;
}();

// Cuts a text into the units that the encoder caches: chunks, or else the model's fragments, or
// else pieces. The steps only hand spans on, so a unit's tokens are the same wherever it stands.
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
        const Cutter* const cutter = pipeline_.cutter ? pipeline_.cutter.get() : model_.cutter();
        if (!cutter) {
            const Ranges& pieces = chain.ranges();
            add_units(chain.whole(), pieces.begins.begin(), pieces.ends.begin(), pieces.size());
            return;
        }
        for (size_t at = 0; at < chain.size(); ++at) {
            const TextView piece = chain.piece(at);
            cutter->for_each_run(piece.bytes, [&](const u32* bounds, size_t count) {
                add_units(piece, bounds, bounds + 1, count);
            });
            word_ += !pipeline_.cutter;
        }
    }

    void add_token(u32 id, TextView piece) {
        push(id, span_of(piece, 0, piece.size()), piece.bytes);
        ++word_;
    }

private:
    void add_units(TextView text, const u32* begins, const u32* ends, size_t count) {
        const auto unit_at = [&](size_t at) { return text.cut(size_t{begins[at]}, ends[at]); };
        if (model_.is_random()) {
            for (size_t at = 0; at < count; ++at) add_uncached(unit_at(at));
            return;
        }
        Ids& values = work_.scratch.ids;
        values.clear();
        work_.piece_tokens.encode(text.begin(), begins, ends, count, values,
                                  [&](Texts units, Ids& out, size_t* sizes) {
                                      for (const string_view unit : units) {
                                          pack(unit, out);
                                          *sizes++ = out.size();
                                      }
                                  });

        const u32* value = values.begin();
        for (size_t at = 0; (at = unpack(text.spans, begins, at, count, value)) < count; ++at)
            add_uncached(unit_at(at));
        work_.scratch.model.pulse.add(values.size());
    }

    // Adds the tokens of the units from `at` on. Returns the first that is unfit, or `count`.
    size_t unpack(const Span* spans, const u32* begins, size_t at, size_t count, const u32*& from) {
        const u32* value = from;
        u32 word = word_;
        auto* token = out_.tokens.room(size_t(work_.scratch.ids.end() - value) / 2);
        while (at < count) {
            const u32 id = *value++;
            const Packed place{*value++};
            if (place.end()) [[likely]] {
                const Span* const own = spans + begins[at];
                *token++ = {id, word, {own[place.begin()].begin, own[place.end() - 1].end}, 0, 0};
            } else if (place.bits == Packed::kUnfit) {
                break;
            }
            word += bool(place.bits & Packed::kEndsWord);
            at += bool(place.bits & Packed::kEndsUnit);
        }
        out_.tokens.end_at(token);
        word_ = word;
        from = value;
        return at;
    }

    // A unit is unfit if it is long, or has a word with no token, or a token that needs the text.
    void pack(string_view unit, Ids& out) {
        const size_t first = out.size();
        bool fits = unit.size() <= Packed::kLongestUnit;
        const auto take = [&](TextView piece, Token token) {
            fits &= token.end <= piece.size() && token.id != spelled_as_text_;
            if (!fits) return;
            const Span span = span_of(piece, token.begin, token.end);
            out.append(std::array{token.id, span.begin | span.end << Packed::kBits});
        };
        const auto end_word = [&] {
            fits &= out.size() > first && !(out.back() & Packed::kEndsWord);
            if (fits) out.back() |= Packed::kEndsWord;
        };
        if (fits) walk({unit, kOwnPlaces.data()}, take, end_word);
        if (!fits) out.resize(first);
        if (out.size() == first)
            out.append(std::array{0u, fits ? Packed::kNoToken : Packed::kUnfit});
        out.back() |= Packed::kEndsUnit;
    }

    void add_uncached(TextView unit) {
        const char* judged = nullptr;  // The byte pieces of a run all have its range.
        const auto take = [&](TextView piece, Token token) {
            string_view spelled;
            if (token.id == spelled_as_text_) {
                const string_view run = piece.bytes.substr(token.begin, token.end - token.begin);
                if (std::exchange(judged, run.data()) != run.data() && !model_.writes_as_bytes(run))
                    spelled = run;
            }
            push(token.id, span_of(piece, token.begin, token.end), spelled);
        };
        walk(unit, take, [&] { ++word_; });
    }

    // Calls `take(piece, token)` for each token of a unit, and `end_word()` after each word.
    template <class Take, class EndWord>
    void walk(TextView unit, Take take, EndWord end_word) {
        ModelScratch& scratch = work_.scratch.model;
        const auto run_model = [&](TextView piece) {
            scratch.tokens.clear();
            model_.tokens(piece.bytes, scratch.tokens, scratch);
            for (const Token token : scratch.tokens) take(piece, token);
            scratch.pulse.add(piece.size());
        };
        const Cutter* const cutter = model_.cutter();
        if (!pipeline_.cutter) {
            run_model(unit);
            if (!cutter) end_word();
            return;
        }
        Chain& chain = work_.scratch.within_chunk;
        chain.run(Steps(pipeline_.pre_tokenizers).subspan(pipeline_.cut_step), unit,
                  growth_limit(unit.size()));
        for (size_t at = 0; at < chain.size(); ++at, end_word()) {
            const TextView piece = chain.piece(at);
            if (!cutter) {
                run_model(piece);
                continue;
            }
            cutter->for_each_run(piece.bytes, [&](const u32* bounds, size_t count) {
                for (size_t part = 0; part < count; ++part)
                    run_model(piece.cut(size_t{bounds[part]}, bounds[part + 1]));
            });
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
    const TextView text = work.read(source, true);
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

Span Trim::of(Span span, string_view token, bool opens, const CharSet& spaces) const {
    const char *const begin = token.data(), *const end = begin + token.size();
    const u32 leading = u32(utf8::count({begin, spaces.skip(begin, end)}));
    const u32 trailing = u32(utf8::count({spaces.skip_back(begin, end), end}));
    if (leading) {
        const bool is_prefix = add_prefix_space && (span.begin == 0 || opens);
        span.begin =
            std::min(is_prefix && leading == 1 ? span.begin : span.begin + leading, span.end);
    }
    if (trailing && trailing <= span.end) span.end = std::max(span.end - trailing, span.begin);
    return span;
}

}  // namespace lodestar
