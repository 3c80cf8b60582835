#include "batch.hpp"

#include "parallel.hpp"

namespace lodestar {
namespace {

// A job is a run of texts with about this many characters.
constexpr size_t kJobLength = 1 << 16;

// Memory that is never touched costs nothing, and growing would copy what has been written.
size_t generous_room(size_t characters) { return std::min<size_t>(2 * characters, 1 << 26); }

// Appends the ids of texts [begin, end), and notes how many each has in counts[text].
void encode_run(const Encoder& encoder, const Batch& batch, size_t begin, size_t end,
                Workspace& work, Ids& out, std::int64_t* counts) {
    for (size_t text = begin; text < end; ++text) {
        const size_t start = out.size();
        out.append(batch.before);
        encoder.encode(batch.texts[text], 0, work, out);
        out.append(batch.after);
        counts[text] = std::int64_t(out.size() - start);
    }
}

// Workers append to buffers of their own, which are then copied into place.
void encode_in_jobs(const Encoder& encoder, const Batch& batch, size_t length, size_t threads,
                    Ids& out, std::int64_t* counts) {
    struct Job {
        size_t begin, end, length;
        size_t worker = 0, start = 0, size = 0, target = 0;
    };
    std::vector<Job> jobs;
    for (size_t text = 0; text < batch.texts.size(); ++text) {
        const size_t own = batch.texts[text].length + 1;
        if (jobs.empty() || jobs.back().length >= kJobLength || own >= kJobLength)
            jobs.push_back({text, text, 0});
        ++jobs.back().end;
        jobs.back().length += own;
    }

    struct alignas(64) Worker {
        Encoder::Lease work;
        Ids ids;
    };
    std::vector<Worker> workers(std::min(threads, jobs.size()));
    const auto run = [&](size_t index, Job& job, size_t own_threads) {
        Worker& worker = workers[index];
        if (!worker.work) {
            worker.work = encoder.lend();
            worker.ids.room(generous_room(length / workers.size()));
        }
        worker.work->threads = own_threads;
        job.worker = index;
        job.start = worker.ids.size();
        encode_run(encoder, batch, job.begin, job.end, *worker.work, worker.ids, counts);
        job.size = worker.ids.size() - job.start;
    };
    // A text that would keep one thread busy while the others wait is shared among all of them.
    const auto is_shared = [&](const Job& job) {
        return job.length > std::max(8 * kJobLength, length / threads);
    };
    for (Job& job : jobs)
        if (is_shared(job)) run(0, job, threads);
    const auto run_unshared = [&](size_t worker, size_t job) {
        if (!is_shared(jobs[job])) run(worker, jobs[job], 1);
    };
    run_jobs(jobs.size(), workers.size(), run_unshared, check_interrupt);
    if (workers.size() == 1) return out.swap(workers[0].ids);

    size_t total = 0;
    for (Job& job : jobs) job.target = std::exchange(total, total + job.size);
    out.resize(total);
    run_jobs(jobs.size(), total > 1 << 20 ? workers.size() : 1, [&](size_t, size_t index) {
        const Job& job = jobs[index];
        std::copy_n(workers[job.worker].ids.begin() + job.start, job.size,
                    out.begin() + job.target);
    });
}

}  // namespace

FlatIds encode_batch(const Encoder& encoder, const Batch& batch, size_t threads) {
    size_t length = 0;
    for (const Source& text : batch.texts) length += text.length;

    FlatIds flat;
    flat.bounds.assign(batch.texts.size() + 1, 0);
    std::int64_t* const counts = flat.bounds.begin() + 1;
    if (threads > 1 && length >= 2 * kJobLength) {
        encode_in_jobs(encoder, batch, length, std::min(threads, kMostThreads), flat.ids, counts);
    } else {
        flat.ids.room(generous_room(length));
        encode_run(encoder, batch, 0, batch.texts.size(), *encoder.lend(), flat.ids, counts);
    }
    for (size_t text = 0; text < batch.texts.size(); ++text) counts[text] += flat.bounds[text];
    return flat;
}

}  // namespace lodestar
