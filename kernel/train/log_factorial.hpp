// ln n! in fixed point, so that sums of code lengths are exact in any order.
// lodestar/train/mdl/description.py has the same arithmetic, step for step.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "buffer.hpp"

namespace lodestar::train {

// In units of 2^-24 nats.
using Nats = std::int64_t;

class LogFactorial {
public:
    LogFactorial() : table_(kTabled) {
        double factorial = 1;
        for (u32 n = 1; n < kExact; ++n) table_[n] = fixed(std::log(factorial *= n));
        for (u32 n = kExact; n < kTabled; ++n) table_[n] = stirling(n);
    }

    Nats operator()(u64 n) const { return n < kTabled ? table_[n] : stirling(double(n)); }

    // ln n! / (n - m)!
    Nats falling(u64 n, u64 m) const { return (*this)(n) - (*this)(n - m); }

private:
    static constexpr u32 kExact = 19, kTabled = 1 << 16;

    static Nats fixed(double nats) { return Nats(nats * 0x1p24 + 0.5); }
    static Nats stirling(double n) {
        const double series = (1 - 1 / (30 * n * n)) / (12 * n);
        return fixed((n + 0.5) * std::log(n) - n + 0.9189385332046728 + series);
    }

    std::vector<Nats> table_;
};

inline const LogFactorial& log_factorials() {
    static const LogFactorial table;
    return table;
}

}  // namespace lodestar::train
