// The ids that jobs make on several threads, put together in the jobs' order.
#pragma once

#include "interrupt.hpp"
#include "parallel.hpp"

namespace lodestar {

// Memory that is never touched costs nothing, and growing would copy what has been written.
inline size_t generous_room(size_t characters) { return std::min<size_t>(2 * characters, 1 << 26); }

// Appends to `out` what `work(worker, job, ids)` appends to `ids`, for jobs of `length` characters
// in all. The first stretch of jobs is written in place, and the others are copied after it.
template <class Work>
void gather_jobs(size_t jobs, size_t workers, size_t length, Ids& out, Work work) {
    struct alignas(64) Made {
        Ids ids;
    };
    struct Part {
        const Ids* ids;
        size_t start, size, target;
    };
    std::vector<Made> made(workers);
    std::vector<Part> parts(jobs);
    size_t in_place = 0;
    const auto run = [&](size_t worker, size_t job) {
        const bool is_next = !worker && job == in_place;
        Ids& ids = is_next ? out : made[worker].ids;
        if (!is_next && ids.empty()) ids.room(worker ? generous_room(length / workers) : 0);
        const size_t start = ids.size();
        work(worker, job, ids);
        parts[job] = {&ids, start, ids.size() - start, 0};
        if (is_next) ++in_place;
    };
    run_jobs(jobs, workers, run, check_interrupt);

    const size_t start = out.size();
    size_t end = start;
    for (Part& part : std::span(parts).subspan(in_place))
        part.target = std::exchange(end, end + part.size);
    out.resize(end);
    run_jobs(jobs - in_place, end - start > 1 << 19 ? workers : 1, [&](size_t, size_t at) {
        const Part& part = parts[in_place + at];
        std::copy_n(part.ids->begin() + part.start, part.size, out.begin() + part.target);
    });
}

}  // namespace lodestar
