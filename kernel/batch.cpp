#include "batch.hpp"

#include "gathering.hpp"

namespace lodestar {
namespace {

// Threads share the texts [begin, end), each of which one thread encodes.
void encode_in_jobs(const Encoder& encoder, const Batch& batch, size_t begin, size_t end,
                    size_t threads, Ids& out, std::int64_t* counts) {
    std::vector<size_t> bounds;
    size_t length = 0, taken = kJobLength;
    for (size_t text = begin; text < end; ++text) {
        const size_t own = batch.texts[text].length + 1;
        if (taken >= kJobLength || own >= kJobLength) bounds.push_back(text), taken = 0;
        taken += own;
        length += own;
    }
    const size_t jobs = bounds.size();
    bounds.push_back(end);
    if (!jobs) return;
    std::vector<Encoder::Lease> works(std::min(threads, jobs));
    gather_jobs(jobs, works.size(), length, out, [&](size_t worker, size_t job, Ids& ids) {
        if (!works[worker]) works[worker] = encoder.lend();
        encoder.encode(batch.part(bounds[job], bounds[job + 1]), *works[worker], ids,
                       counts + bounds[job]);
    });
}

// A text that would keep one thread busy while the others wait is shared among all of them.
void encode_on_threads(const Encoder& encoder, const Batch& batch, size_t length, size_t threads,
                       Ids& out, std::int64_t* counts) {
    size_t done = 0;
    for (size_t text = 0; text < batch.texts.size(); ++text) {
        if (batch.texts[text].length <= std::max(8 * kJobLength, length / threads)) continue;
        encode_in_jobs(encoder, batch, std::exchange(done, text + 1), text, threads, out, counts);
        const Encoder::Lease work = encoder.lend();
        work->threads = threads;
        encoder.encode(batch.part(text, text + 1), *work, out, counts + text);
    }
    encode_in_jobs(encoder, batch, done, batch.texts.size(), threads, out, counts);
}

}  // namespace

FlatIds<> encode_batch(const Encoder& encoder, const Batch& batch, size_t threads) {
    size_t length = 0;
    for (const Source& text : batch.texts) length += text.length;

    FlatIds<> flat;
    flat.bounds.assign(batch.texts.size() + 1, 0);
    std::int64_t* const counts = flat.bounds.begin() + 1;
    flat.ids.room(generous_room(length));
    if (threads > 1 && length >= 2 * kJobLength) {
        encode_on_threads(encoder, batch, length, std::min(threads, kMostThreads), flat.ids,
                          counts);
    } else {
        encoder.encode(batch, *encoder.lend(), flat.ids, counts);
    }
    for (size_t text = 0; text < batch.texts.size(); ++text) counts[text] += flat.bounds[text];
    return flat;
}

}  // namespace lodestar
