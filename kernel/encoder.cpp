#include "encoder.hpp"

#include "bpe.hpp"
#include "gathering.hpp"
#include "normal_form.hpp"
#include "rewriters.hpp"

namespace lodestar {
namespace {

// Threads take a long text in parts of about this many bytes.
constexpr u32 kPart = 1 << 16, kLeastShared = 1 << 19;
// A longer run of chunks is not copied to the backlog, and a longer backlog is cleared.
constexpr size_t kMostWaitingBytes = 1 << 15;
static_assert(8 * kMostWaitingBytes <= kLeastShared, "threads must not start within a backlog");
// A single text of up to this size has nothing to wait for.
constexpr size_t kLongestAlone = 512;

// No pre-tokenizer's step makes more of a text: at worst, each byte gets a prefix of four.
size_t most_growth(const Step* step) {
    if (dynamic_cast<const SpellBytes*>(step)) return 2;
    return dynamic_cast<const Rewriter*>(step) ? 5 : 1;
}

// Appends ids to one output, on one thread. Chunks wait in the backlog until there is a batch of
// them. Without safe cuts in the pre-tokenizer, the model's fragments are the chunks.
class IdWriter {
public:
    IdWriter(const Encoder& encoder, Workspace& work, Ids& out, std::int64_t* counts = nullptr)
        : encoder_(encoder),
          pipeline_(encoder.pipeline()),
          model_(*pipeline_.model),
          cutter_(pipeline_.cutter ? pipeline_.cutter.get() : model_.cutter()),
          work_(work),
          scratch_(work.scratch),
          backlog_(scratch_.backlog),
          out_(out),
          counts_(counts),
          text_start_(out.size()) {
        backlog_.clear();
    }

    // Runs `add` and writes what still waits. An error in that comes before one in later text.
    template <class Add>
    void finish_after(Add add) {
        try {
            add();
        } catch (const std::invalid_argument&) {
            flush();
            throw;
        }
        flush();
    }

    void add_text(Source source, u64 seed, bool open) {
        const TextView text = work_.read(source, pipeline_.needs_spans);
        gathers_ = counts_ || text.size() > kLongestAlone;
        scratch_.model.random_state = seed;
        scratch_.model.pulse.add(text.size());
        for_each_segment(
            pipeline_, text, open, work_,
            [&](TextView segment, size_t limit, bool is_open) {
                add_segment(segment, limit, is_open);
            },
            [&](u32 id, TextView) { add_mark(id); });
    }

    void add_batch(const Batch& batch) {
        if (goes_straight_to_cutter(batch)) return add_joined(batch);
        for (const Source& text : batch.texts) add_framed(batch, [&] { add_text(text, 0, false); });
    }

private:
    template <class Add>
    void add_framed(const Batch& batch, Add add) {
        for (const u32 id : batch.before) add_mark(id);
        add();
        for (const u32 id : batch.after) add_mark(id);
        add_mark(kNone);
    }

    // Whether the texts are short and joined, and no stage before the cutter has work to do on any.
    bool goes_straight_to_cutter(const Batch& batch) {
        const auto is_short = [](const Source& text) { return text.length <= Cutter::kWindow; };
        if (batch.joined.empty() || !pipeline_.cutter || !pipeline_.before_cutter().empty() ||
            pipeline_.needs_spans || pipeline_.growth * Cutter::kWindow > growth_limit(0) ||
            !std::all_of(batch.texts.begin(), batch.texts.end(), is_short))
            return false;
        const string_view all =
            work_.read({batch.joined.data(), batch.joined.size(), 0}, false).bytes;
        const auto is_idle = [&](const auto& step) {
            const auto* form = dynamic_cast<const NormalForm*>(step.get());
            return form && !form->changes({all});
        };
        return std::all_of(pipeline_.normalizers.begin(), pipeline_.normalizers.end(), is_idle) &&
               !pipeline_.raw_tokens->occurs_in(all, scratch_.raw_matches) &&
               !pipeline_.normalized_tokens->occurs_in(all, scratch_.raw_matches);
    }

    // The backlog takes all the text at once, and the cutter writes straight into its bounds.
    void add_joined(const Batch& batch) {
        backlog_.text.append(batch.joined.data(), batch.joined.size());
        for (const Source& text : batch.texts) {
            const u32 start = backlog_.bounds.back(), end = start + u32(text.length);
            if (backlog_.size() + text.length > Cache::kBatch) {
                write_backlog();
                backlog_.restart_at(start);
            }
            add_framed(batch, [&] {
                u32* cuts = backlog_.bounds.room(text.length + Cutter::kOverrun);
                if (text.length > 1)
                    cuts += cutter_->scan({backlog_.text.begin(), end}, start + 1, end, cuts);
                if (text.length) *cuts++ = end;
                backlog_.bounds.end_at(cuts);
            });
        }
    }

    // An id, or with kNone the end of a text.
    void add_mark(u32 id) {
        backlog_.size() ? backlog_.marks.push({u32(backlog_.size()), id}) : write_mark(id);
    }

    void add_segment(TextView segment, size_t limit, bool open) {
        if (cutter_ && pipeline_.before_cutter().empty() && !open)
            return share(*cutter_, &IdWriter::add_chunks, segment.bytes, out_);
        Chain& chain = scratch_.cutting;
        cut_segment(pipeline_, segment, limit, open, chain);
        if (!cutter_) return encode_pieces(chain, 0, chain.size(), out_);
        for (size_t at = 0; at < chain.size(); ++at)
            share(*cutter_, &IdWriter::add_chunks, chain.piece(at).bytes, out_);
    }

    // Runs `encode` over a text; over its parts on several threads, if it is long and has safe
    // cuts.
    void share(const Cutter& cutter, void (IdWriter::*encode)(string_view, Ids&), string_view text,
               Ids& out) {
        if (work_.threads == 1 || text.size() < kLeastShared) return (this->*encode)(text, out);
        std::vector<u32> bounds{0};
        while (text.size() - bounds.back() > kPart)
            bounds.push_back(cutter.first_cut(text, bounds.back() + kPart));
        if (bounds.back() < text.size()) bounds.push_back(u32(text.size()));
        const size_t parts = bounds.size() - 1;
        if (parts == 1) return (this->*encode)(text, out);

        flush();
        const size_t threads = std::exchange(work_.threads, 1);
        std::vector<Encoder::Lease> helpers;
        while (helpers.size() + 1 < std::min(threads, parts)) helpers.push_back(encoder_.lend());
        const auto encode_part = [&](size_t worker, size_t part, Ids& ids) {
            Workspace& own = worker ? *helpers[worker - 1] : work_;
            own.largest_text = text.size();
            IdWriter writer(encoder_, own, ids);
            (writer.*encode)(text.substr(bounds[part], bounds[part + 1] - bounds[part]), ids);
            writer.flush();
        };
        gather_jobs(parts, helpers.size() + 1, text.size(), out, encode_part);
        work_.threads = threads;
    }

    void add_chunks(string_view text, Ids& out) {
        cutter_->for_each_run(text, [&](const u32* bounds, size_t count) {
            const size_t bytes = bounds[count] - bounds[0];
            if (backlog_.size() + count > Cache::kBatch ||
                backlog_.text.size() + bytes > kMostWaitingBytes)
                flush();
            if (gathers_ && bytes <= kMostWaitingBytes)
                return backlog_.add(text.data(), bounds, count);
            cache().encode(text.data(), bounds, bounds + 1, count, out, ByPipeline{*this});
        });
    }

    void flush() {
        if (!backlog_.size()) return;
        write_backlog();
        backlog_.clear();
    }

    void write_backlog() {
        const size_t count = backlog_.size();
        const u32* const bounds = backlog_.bounds.begin();
        cache().find(backlog_.text.begin(), bounds, bounds + 1, count, ByPipeline{*this});
        size_t done = 0;
        for (const auto [chunk, id] : backlog_.marks) {
            cache().write(std::exchange(done, chunk), chunk, out_, ByPipeline{*this});
            write_mark(id);
        }
        cache().write(done, count, out_, ByPipeline{*this});
        scratch_.model.pulse.add(count);
    }

    void write_mark(u32 id) {
        if (id != kNone) return out_.push(id);
        *counts_++ = std::int64_t(out_.size() - std::exchange(text_start_, out_.size()));
    }

    Cache& cache() const { return pipeline_.cutter ? work_.chunk_ids : work_.piece_ids; }

    // What the caches are given, to compute what they lack.
    struct ByModel {
        IdWriter& writer;
        void operator()(Texts pieces, Ids& out, size_t* sizes) const {
            writer.model_.ids(pieces, out, sizes, writer.scratch_.model);
        }
    };
    struct ByPipeline {
        IdWriter& writer;
        void operator()(Texts chunks, Ids& out, size_t* sizes) const {
            if (!writer.pipeline_.cutter) return ByModel{writer}(chunks, out, sizes);
            writer.encode_new_chunks(chunks, out, sizes);
        }
    };

    // Most chunks are one piece, so the pieces of short ones go to the model together and uncached.
    // Where many chunks have several, as in code, a new chunk is mostly made of known pieces.
    void encode_new_chunks(Texts chunks, Ids& out, size_t* sizes) {
        Chain& chain = scratch_.within_chunk;
        chain.run_each(Steps(pipeline_.pre_tokenizers).subspan(pipeline_.cut_step), chunks);
        if (model_.cutter() || chunks[0].size() > Cache::kLongestInBatch) {
            for (size_t at = 0; at < chunks.size(); ++at) {
                encode_pieces(chain, chain.pieces_before(at), chain.pieces_before(at + 1), out);
                sizes[at] = out.size();
            }
            return;
        }
        if (chain.size() > chunks.size() * 5 / 4 + 16 && chain.size() <= Cache::kBatch)
            return look_up_by_chunk(chain, {sizes, chunks.size()}, out);
        scratch_.pieces.resize(chain.size());
        for (size_t at = 0; at < chain.size(); ++at) scratch_.pieces[at] = chain.piece(at).bytes;
        scratch_.piece_sizes.resize(chain.size() + 1);
        size_t* const ends = scratch_.piece_sizes.begin();
        ends[0] = out.size();
        model_.ids(scratch_.pieces, out, ends + 1, scratch_.model);
        for (size_t at = 0; at < chunks.size(); ++at) sizes[at] = ends[chain.pieces_before(at + 1)];
    }

    void look_up_by_chunk(const Chain& pieces, std::span<size_t> sizes, Ids& out) {
        Cache& known = work_.piece_ids;
        const Ranges& ranges = pieces.ranges();
        known.find(pieces.whole().begin(), ranges.begins.begin(), ranges.ends.begin(),
                   ranges.size(), ByModel{*this});
        for (size_t at = 0; at < sizes.size(); ++at) {
            known.write(pieces.pieces_before(at), pieces.pieces_before(at + 1), out,
                        ByModel{*this});
            sizes[at] = out.size();
        }
    }

    void encode_pieces(const Chain& pieces, size_t from, size_t to, Ids& out) {
        if (model_.is_random()) {
            for (size_t size; from < to; ++from)
                model_.ids(std::array{pieces.piece(from).bytes}, out, &size, scratch_.model);
        } else if (const Cutter* cutter = model_.cutter()) {
            for (; from < to; ++from)
                share(*cutter, &IdWriter::encode_fragments, pieces.piece(from).bytes, out);
        } else {
            const Ranges& ranges = pieces.ranges();
            look_up(pieces.whole().begin(), ranges.begins.begin() + from,
                    ranges.ends.begin() + from, to - from, out);
        }
    }

    void encode_fragments(string_view piece, Ids& out) {
        model_.cutter()->for_each_run(piece, [&](const u32* bounds, size_t count) {
            look_up(piece.data(), bounds, bounds + 1, count, out);
        });
    }

    void look_up(const char* text, const u32* begins, const u32* ends, size_t count, Ids& out) {
        work_.piece_ids.encode(text, begins, ends, count, out, ByModel{*this});
        scratch_.model.pulse.add(count);
    }

    const Encoder& encoder_;
    const Pipeline& pipeline_;
    const Model& model_;
    const Cutter* const cutter_;
    Workspace& work_;
    Workspace::Scratch& scratch_;
    Backlog& backlog_;
    Ids& out_;
    std::int64_t* counts_;
    size_t text_start_;
    bool gathers_ = true;
};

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
    IdWriter writer(*this, work, out);
    writer.finish_after([&] { writer.add_text(source, seed, open); });
}

void Encoder::encode(const Batch& batch, Workspace& work, Ids& out, std::int64_t* counts) const {
    IdWriter writer(*this, work, out, counts);
    writer.finish_after([&] { writer.add_batch(batch); });
}

}  // namespace lodestar
