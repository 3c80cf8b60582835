// Threads live for one call and share nothing but atomics, so a fork can never inherit a lock.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <system_error>
#include <vector>

#include "buffer.hpp"

namespace lodestar {

constexpr size_t kMostThreads = 256;

// Shared by the threads of one `run_jobs`. Worker 0 sets it when it throws for an interrupt.
inline thread_local std::atomic<bool>* jobs_interrupted = nullptr;

// Calls `work(worker, job)` for each job. Worker 0 is the calling thread, which calls `poll` now
// and then while it waits for the others. If jobs fail, the error of the earliest one is thrown,
// as it would be on one thread.
template <class Work>
void run_jobs(size_t jobs, size_t workers, Work work, void (*poll)() = nullptr) {
    std::atomic<size_t> next{0};
    std::atomic<bool> interrupted{false};
    std::vector<std::pair<size_t, std::exception_ptr>> failures(workers, {jobs, nullptr});
    const auto run = [&](size_t worker) {
        jobs_interrupted = &interrupted;
        for (size_t job; (job = next++) < jobs;) {
            try {
                work(worker, job);
            } catch (...) {
                failures[worker] = {job, std::current_exception()};
                next = jobs;
            }
        }
    };
    std::vector<std::future<void>> threads;
    threads.reserve(workers);
    try {
        for (size_t worker = 1; worker < std::min(workers, jobs); ++worker)
            threads.push_back(std::async(std::launch::async, run, worker));
    } catch (const std::system_error&) {
        // The threads that did start take all the jobs.
    }
    std::atomic<bool>* const outer = jobs_interrupted;
    run(0);
    try {
        for (const auto& thread : threads)
            while (poll && !interrupted &&
                   thread.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout)
                poll();
    } catch (...) {
        failures[0] = {0, std::current_exception()};
        next = jobs;
    }
    threads.clear();  // Waits for them.
    jobs_interrupted = outer;
    if (interrupted) std::rethrow_exception(failures[0].second);
    const auto earliest = std::min_element(failures.begin(), failures.end(),
                                           [](auto& a, auto& b) { return a.first < b.first; });
    if (earliest->second) std::rethrow_exception(earliest->second);
}

}  // namespace lodestar
