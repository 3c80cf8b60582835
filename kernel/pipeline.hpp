// A compiled tokenizer: what lodestar/native/ builds, and what the encoder runs.
#pragma once

#include "added_tokens.hpp"
#include "backlog.hpp"
#include "cache.hpp"
#include "model.hpp"
#include "source.hpp"
#include "step.hpp"

namespace lodestar {

using StepList = std::vector<std::shared_ptr<const Step>>;

struct Pipeline {
    std::shared_ptr<const AddedPass> raw_tokens, normalized_tokens;
    StepList normalizers, pre_tokenizers;
    std::shared_ptr<const Model> model;
    // Cuts the input of pre_tokenizers[cut_step] into chunks whose ids can be cached. May be null.
    std::shared_ptr<const Cutter> cutter;
    size_t cut_step = 0;
    // Whether the ids themselves depend on where pieces lie in the original text.
    bool needs_spans = false;
    // The pre-tokenizers with the spelling of bytes that is left to the model, and the most that
    // they can multiply a text. The encoder fills these in.
    StepList measured = {};
    u64 growth = 1;
    // Whether a text's first tokens can be had without reading the rest. The encoder fills it in.
    bool stops_early = false;

    // The pre-tokenizers whose pieces the cutter is given; all, if there is no cutter.
    Steps before_cutter() const {
        return Steps(pre_tokenizers).first(cutter ? cut_step : pre_tokenizers.size());
    }
};

// One thread's memory. The caches last; the rest is scratch for one text.
struct Workspace {
    struct Scratch {
        Bytes text;
        Buffer<Span> spans;
        Buffer<u64> raw_matches, normalized_matches;
        Chain normalizing, cutting, within_chunk;
        Backlog backlog;
        Buffer<size_t> piece_sizes;
        Buffer<string_view> pieces;
        ModelScratch model;
        Ids ids;
        Bytes words;
        Ranges word_ranges;
    };

    Cache chunk_ids, piece_ids, piece_tokens, word_ids;
    Scratch scratch;
    size_t largest_text = 0;
    size_t threads = 1;  // how many may share one long text

    // Between calls, memory that a large text needed is given back.
    void rest() {
        if (std::exchange(largest_text, 0) > 1 << 18) scratch = Scratch();
        threads = 1;
    }

    TextView read(Source source, bool with_spans) {
        largest_text = std::max(largest_text, source.length);
        const string_view text = source.read(scratch.text);
        if (!with_spans) return {text, nullptr, true};
        scratch.spans.resize(text.size());
        u32 characters = 0;
        for (size_t at = 0; at < text.size(); ++at) {
            characters += !utf8::continues(text[at]);
            scratch.spans[at] = {characters - 1, characters};
        }
        return {text, scratch.spans.begin(), true};
    }
};

// Holds the pre-tokenizers to the limit on one piece. `made` has what each step made of the
// segment's earlier pieces. Encoding cannot tell as it goes: a cached chunk meets no step.
inline void measure(const Pipeline& pipeline, TextView piece, size_t limit,
                    Workspace::Scratch& scratch, std::vector<size_t>& made) {
    Chain& chain = scratch.cutting;
    made.resize(pipeline.measured.size());
    chain.run({}, piece, limit);
    for (size_t step = 0; step < made.size(); ++step) {
        pipeline.measured[step]->apply(chain);
        for (size_t at = 0; at < chain.size(); ++at) made[step] += chain.piece(at).size();
        check_growth(made[step], limit);
        scratch.model.pulse.add(chain.whole().size());
    }
}

// Runs the steps before the cutter. Of an `open` segment, only what is finished stays.
inline void cut_segment(const Pipeline& pipeline, TextView segment, size_t limit, bool open,
                        Chain& chain) {
    const Steps steps = pipeline.before_cutter();
    chain.run(steps, segment, limit, open);
    if (!open || !chain.size()) return;
    const Cutter* cutter = pipeline.cutter ? pipeline.cutter.get() : pipeline.model->cutter();
    chain.shorten_last(cutter ? cutter->last_cut(chain.piece(chain.size() - 1).bytes) : 0);
}

// Runs both passes for added tokens, and the normalizer between them. Calls `on_token(id, piece)`
// for each added token, and `on_text(piece, growth limit, open)` for each stretch between them.
// An `open` text or piece is the opening of a longer one.
template <class OnText, class OnToken>
void for_each_segment(const Pipeline& pipeline, TextView text, bool open, Workspace& work,
                      OnText on_text, OnToken on_token) {
    Workspace::Scratch& scratch = work.scratch;
    const auto normalize = [&](TextView segment, bool segment_is_open) {
        const size_t limit = growth_limit(segment.size(), text.size());
        if (!pipeline.normalizers.empty()) {
            scratch.normalizing.run(pipeline.normalizers, segment, limit, segment_is_open);
            if (!scratch.normalizing.size()) return;
            segment = scratch.normalizing.piece(0);
        }
        const bool may_pass_limit = segment.size() * pipeline.growth > limit;
        std::vector<size_t> made;
        const auto take = [&](TextView piece, bool piece_is_open) {
            if (may_pass_limit) measure(pipeline, piece, limit, scratch, made);
            on_text(piece, limit, piece_is_open);
        };
        pipeline.normalized_tokens->split(segment, segment_is_open, scratch.normalized_matches,
                                          take, on_token);
    };
    pipeline.raw_tokens->split(text, open, scratch.raw_matches, normalize, on_token);
}

}  // namespace lodestar
