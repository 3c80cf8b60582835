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

// Hands out jobs. Each worker has a stretch of its own, since neighbouring texts share words and
// each worker has its own cache. One that has finished takes the last jobs of the others.
class JobDealer {
public:
    JobDealer(size_t jobs, size_t workers) : stretches_(workers), wanted_(jobs) {
        for (size_t at = 0; at < workers; ++at)
            stretches_[at].left = u64{jobs} * at / workers << 32 | u64{jobs} * (at + 1) / workers;
    }

    // `from` is the stretch to look in first, which starts as the worker's own.
    bool take(size_t worker, size_t& from, size_t& job) {
        do {
            std::atomic<u64>& left = stretches_[from].left;
            for (u64 now = left; now >> 32 < std::min<size_t>(u32(now), wanted_);) {
                const size_t end = std::min<size_t>(u32(now), wanted_);
                job = from == worker ? now >> 32 : end - 1;
                const u64 rest = from == worker ? now + (u64{1} << 32) : now >> 32 << 32 | job;
                if (left.compare_exchange_weak(now, rest)) return true;
            }
        } while ((from = (from + 1) % stretches_.size()) != worker);
        return false;
    }

    // Hands out no more jobs from this one on.
    void stop_at(size_t job) {
        for (size_t now = wanted_; job < now && !wanted_.compare_exchange_weak(now, job);) {
        }
    }

private:
    struct alignas(64) Stretch {
        std::atomic<u64> left;  // the first job, and below it the end
    };

    std::vector<Stretch> stretches_;
    std::atomic<size_t> wanted_;
};

// Calls `work(worker, job)` for each of fewer than 2^32 jobs. Worker 0 is the calling thread, which
// calls `poll` now and then while it waits for the others. If jobs fail, the error of the earliest
// one is thrown, as it would be on one thread.
template <class Work>
void run_jobs(size_t jobs, size_t workers, Work work, void (*poll)() = nullptr) {
    workers = std::max<size_t>(std::min(workers, jobs), 1);
    JobDealer dealer(jobs, workers);
    std::atomic<bool> interrupted{false};
    std::vector<std::pair<size_t, std::exception_ptr>> failures(workers, {jobs, nullptr});
    const auto run = [&](size_t worker) {
        jobs_interrupted = &interrupted;
        for (size_t from = worker, job; !interrupted && dealer.take(worker, from, job);) {
            try {
                work(worker, job);
            } catch (...) {
                failures[worker] = {job, std::current_exception()};
                dealer.stop_at(job);
            }
        }
    };
    std::vector<std::future<void>> threads;
    threads.reserve(workers);
    try {
        for (size_t worker = 1; worker < workers; ++worker)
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
        dealer.stop_at(0);
    }
    threads.clear();  // Waits for them.
    jobs_interrupted = outer;
    if (interrupted) std::rethrow_exception(failures[0].second);
    const auto earliest = std::min_element(failures.begin(), failures.end(),
                                           [](auto& a, auto& b) { return a.first < b.first; });
    if (earliest->second) std::rethrow_exception(earliest->second);
}

}  // namespace lodestar
