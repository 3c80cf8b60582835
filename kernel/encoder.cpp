#include "encoder.hpp"

#include "bpe.hpp"
#include "parallel.hpp"
#include "rewriters.hpp"

namespace lodestar {
namespace {

// Threads take a long text in parts of about this many bytes.
constexpr u32 kPart = 1 << 18;

// No pre-tokenizer's step makes more of a text: at worst, each byte gets a prefix of four.
size_t most_growth(const Step* step) {
    if (dynamic_cast<const SpellBytes*>(step)) return 2;
    return dynamic_cast<const Rewriter*>(step) ? 5 : 1;
}

}  // namespace

Encoder::Encoder(Pipeline pipeline) : pipeline_(std::move(pipeline)) {
    pipeline_.measured = pipeline_.pre_tokenizers;
    const auto* bpe = dynamic_cast<const Bpe*>(pipeline_.model.get());
    if (bpe && bpe->takes_raw_bytes()) pipeline_.measured.push_back(std::make_shared<SpellBytes>());
    for (const auto& step : pipeline_.measured)
        pipeline_.growth = std::min<u64>(pipeline_.growth * most_growth(step.get()), kNone);

    const auto may_fail = [](const StepList& steps) {
        return std::any_of(steps.begin(), steps.end(), [](auto& step) { return step->may_fail(); });
    };
    pipeline_.stops_early = !pipeline_.raw_tokens->may_fail() && !may_fail(pipeline_.normalizers) &&
                            !pipeline_.normalized_tokens->may_fail() &&
                            !may_fail(pipeline_.pre_tokenizers) &&
                            !pipeline_.model->needs_whole_text();
}

void Encoder::encode(Source source, u64 seed, Workspace& work, Ids& out, bool open) const {
    const TextView text = work.read(source, pipeline_.needs_spans, pipeline_.vectorized);
    work.scratch.model.random_state = seed;
    work.scratch.model.pulse.add(text.size());
    for_each_segment(
        pipeline_, text, open, work,
        [&](TextView segment, size_t limit, bool is_open) {
            encode_segment(segment, limit, is_open, work, out);
        },
        [&](u32 id, TextView) { out.push(id); });
}

void Encoder::encode_segment(TextView segment, size_t limit, bool open, Workspace& work,
                             Ids& out) const {
    if (pipeline_.cutter && pipeline_.cut_step == 0 && !open)
        return share(*pipeline_.cutter, &Encoder::encode_chunks, segment.bytes, work, out);
    Chain& chain = work.scratch.cutting;
    cut_segment(pipeline_, segment, limit, open, chain);
    if (!pipeline_.cutter) return encode_pieces(chain, work, out);
    for (size_t at = 0; at < chain.size(); ++at)
        share(*pipeline_.cutter, &Encoder::encode_chunks, chain.piece(at).bytes, work, out);
}

void Encoder::encode_chunks(string_view text, Workspace& work, Ids& out) const {
    const auto compute = [&](Texts chunks, Ids& ids, size_t* sizes) {
        encode_new_chunks(chunks, work, ids, sizes);
    };
    pipeline_.cutter->for_each_run(text, [&](const u32* bounds, size_t count) {
        work.chunk_ids.encode(text.data(), bounds, bounds + 1, count, out, compute);
        work.scratch.model.pulse.add(count);
    });
}

// The pieces of short chunks go to the model together and uncached, since most chunks are one
// piece.
void Encoder::encode_new_chunks(Texts chunks, Workspace& work, Ids& out, size_t* sizes) const {
    Workspace::Scratch& scratch = work.scratch;
    Chain& chain = scratch.within_chunk;
    const auto cut = [&](string_view chunk) {
        chain.run(Steps(pipeline_.pre_tokenizers).subspan(pipeline_.cut_step), {chunk},
                  growth_limit(chunk.size()));
    };
    if (pipeline_.model->cutter() || chunks[0].size() > Cache::kLongestInBatch) {
        for (const string_view chunk : chunks) {
            cut(chunk);
            encode_pieces(chain, work, out);
            *sizes++ = out.size();
        }
        return;
    }

    // `piece_sizes` first says where each piece ends in `piece_bytes`, and then where its ids end.
    scratch.piece_bytes.clear();
    scratch.piece_sizes.assign(1, 0);
    for (size_t at = 0; at < chunks.size(); ++at) {
        cut(chunks[at]);
        for (size_t piece = 0; piece < chain.size(); ++piece) {
            const string_view bytes = chain.piece(piece).bytes;
            scratch.piece_bytes.append_short(bytes.data(), bytes.size());
            scratch.piece_sizes.push(scratch.piece_bytes.size());
        }
        sizes[at] = scratch.piece_sizes.size() - 1;
    }
    size_t* const ends = scratch.piece_sizes.begin();
    scratch.pieces.resize(scratch.piece_sizes.size() - 1);
    for (size_t at = 0; at < scratch.pieces.size(); ++at)
        scratch.pieces[at] = view(scratch.piece_bytes).substr(ends[at], ends[at + 1] - ends[at]);
    ends[0] = out.size();
    pipeline_.model->ids(scratch.pieces, out, ends + 1, scratch.model);
    for (size_t at = 0; at < chunks.size(); ++at) sizes[at] = ends[sizes[at]];
}

void Encoder::encode_pieces(const Chain& pieces, Workspace& work, Ids& out) const {
    const Model& model = *pipeline_.model;
    if (model.is_random()) {
        for (size_t at = 0, size; at < pieces.size(); ++at)
            model.ids(std::array{pieces.piece(at).bytes}, out, &size, work.scratch.model);
    } else if (const Cutter* cutter = model.cutter()) {
        for (size_t at = 0; at < pieces.size(); ++at)
            share(*cutter, &Encoder::encode_fragments, pieces.piece(at).bytes, work, out);
    } else {
        const Ranges& ranges = pieces.ranges();
        look_up(pieces.whole().begin(), ranges.begins.begin(), ranges.ends.begin(), ranges.size(),
                work, out);
    }
}

void Encoder::encode_fragments(string_view piece, Workspace& work, Ids& out) const {
    pipeline_.model->cutter()->for_each_run(piece, [&](const u32* bounds, size_t count) {
        look_up(piece.data(), bounds, bounds + 1, count, work, out);
    });
}

void Encoder::look_up(const char* text, const u32* begins, const u32* ends, size_t count,
                      Workspace& work, Ids& out) const {
    work.piece_ids.encode(text, begins, ends, count, out,
                          [&](Texts pieces, Ids& ids, size_t* sizes) {
                              pipeline_.model->ids(pieces, ids, sizes, work.scratch.model);
                          });
    work.scratch.model.pulse.add(count);
}

// Runs `encode` over a text; over its parts on several threads, if it is long and has safe cuts.
void Encoder::share(const Cutter& cutter, Encode encode, string_view text, Workspace& work,
                    Ids& out) const {
    if (work.threads == 1 || text.size() < 2 * kPart) return (this->*encode)(text, work, out);
    std::vector<u32> bounds{0};
    while (text.size() - bounds.back() > kPart)
        bounds.push_back(cutter.first_cut(text, bounds.back() + kPart));
    if (bounds.back() < text.size()) bounds.push_back(u32(text.size()));
    const size_t parts = bounds.size() - 1;
    if (parts == 1) return (this->*encode)(text, work, out);

    const size_t threads = std::exchange(work.threads, 1);
    std::vector<Lease> helpers;
    while (helpers.size() + 1 < std::min(threads, parts)) helpers.push_back(lend());
    std::vector<Ids> results(parts);
    const auto encode_part = [&](size_t worker, size_t part) {
        Workspace& own = worker ? *helpers[worker - 1] : work;
        own.largest_text = text.size();
        (this->*encode)(text.substr(bounds[part], bounds[part + 1] - bounds[part]), own,
                        results[part]);
    };
    run_jobs(parts, helpers.size() + 1, encode_part, check_interrupt);
    work.threads = threads;
    for (Ids& result : results) out.append(std::exchange(result, Ids()));
}

}  // namespace lodestar
