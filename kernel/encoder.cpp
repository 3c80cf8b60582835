#include "encoder.hpp"

namespace lodestar {
namespace {

// Threads take a long text in parts of about this many bytes.
constexpr u32 kPart = 1 << 18;

}  // namespace

void Encoder::encode(Source source, u64 seed, Workspace& work, Ids& out) const {
    const TextView text = work.read(source.read(work.scratch.text), pipeline_.needs_spans);
    work.scratch.model.random_state = seed;
    work.scratch.model.pulse.add(text.size());
    for_each_segment(
        pipeline_, text, work,
        [&](TextView segment, size_t limit) { encode_segment(segment, limit, work, out); },
        [&](u32 id, TextView) { out.push(id); });
}

void Encoder::encode_segment(TextView segment, size_t limit, Workspace& work, Ids& out) const {
    Chain& chain = work.scratch.cutting;
    if (!pipeline_.cutter) {
        chain.run(pipeline_.pre_tokenizers, segment, limit);
        return encode_pieces(chain, work, out);
    }
    if (pipeline_.cut_step == 0)
        return share(*pipeline_.cutter, &Encoder::encode_chunks, segment.bytes, work, out);
    chain.run(Steps(pipeline_.pre_tokenizers).first(pipeline_.cut_step), segment, limit);
    for (size_t at = 0; at < chain.size(); ++at)
        share(*pipeline_.cutter, &Encoder::encode_chunks, chain.piece(at).bytes, work, out);
}

void Encoder::encode_chunks(string_view text, Workspace& work, Ids& out) const {
    pipeline_.cutter->for_each_run(text, [&](const u32* bounds, size_t count) {
        work.chunk_ids.encode(text.data(), bounds, bounds + 1, count, out,
                              [&](string_view chunk) { encode_new_chunk(chunk, work, out); });
        work.scratch.model.pulse.add(count);
    });
}

void Encoder::encode_new_chunk(string_view chunk, Workspace& work, Ids& out) const {
    Chain& chain = work.scratch.within_chunk;
    chain.run(Steps(pipeline_.pre_tokenizers).subspan(pipeline_.cut_step), {chunk},
              growth_limit(chunk.size()));
    // A chunk of one piece is being cached already.
    if (chain.size() == 1 && !pipeline_.model->cutter())
        return pipeline_.model->ids(chain.piece(0).bytes, out, work.scratch.model);
    encode_pieces(chain, work, out);
}

void Encoder::encode_pieces(const Chain& pieces, Workspace& work, Ids& out) const {
    const Model& model = *pipeline_.model;
    const auto compute = [&](string_view piece) { model.ids(piece, out, work.scratch.model); };
    if (model.is_random()) {
        for (size_t at = 0; at < pieces.size(); ++at) compute(pieces.piece(at).bytes);
    } else if (const Cutter* cutter = model.cutter()) {
        for (size_t at = 0; at < pieces.size(); ++at)
            share(*cutter, &Encoder::encode_fragments, pieces.piece(at).bytes, work, out);
    } else {
        const Ranges& ranges = pieces.ranges();
        work.piece_ids.encode(pieces.text(), ranges.begins.begin(), ranges.ends.begin(),
                              ranges.size(), out, compute);
    }
}

void Encoder::encode_fragments(string_view piece, Workspace& work, Ids& out) const {
    const Model& model = *pipeline_.model;
    model.cutter()->for_each_run(piece, [&](const u32* bounds, size_t count) {
        work.piece_ids.encode(piece.data(), bounds, bounds + 1, count, out,
                              [&](string_view part) { model.ids(part, out, work.scratch.model); });
        work.scratch.model.pulse.add(count);
    });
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
    run_jobs(parts, helpers.size() + 1, [&](size_t worker, size_t part) {
        Workspace& own = worker ? *helpers[worker - 1] : work;
        own.largest_text = text.size();
        (this->*encode)(text.substr(bounds[part], bounds[part + 1] - bounds[part]), own,
                        results[part]);
    });
    work.threads = threads;
    for (Ids& result : results) out.append(std::exchange(result, Ids()));
}

}  // namespace lodestar
