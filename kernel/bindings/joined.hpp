// The two arrays of a `JoinedTexts`, as both modules take them.
#pragma once

#include <nanobind/ndarray.h>

#include <stdexcept>

#include "buffer.hpp"

namespace lodestar::python {

template <class T>
using Row =
    nanobind::ndarray<const T, nanobind::ndim<1>, nanobind::c_contig, nanobind::device::cpu>;
using JoinedBytes = Row<u8>;
using JoinedBounds = Row<std::int64_t>;

// Needs no GIL.
template <class Visit>
void each_joined(const JoinedBytes& data, const JoinedBounds& bounds, Visit visit) {
    const auto* const bytes = reinterpret_cast<const char*>(data.data());
    const size_t size = data.size();
    for (size_t at = 1, count = bounds.size(); at < count; ++at) {
        const auto start = size_t(bounds.data()[at - 1]), end = size_t(bounds.data()[at]);
        if (start > end || end > size) throw std::invalid_argument("a text lies outside its block");
        visit(string_view(bytes + start, end - start));
    }
}

}  // namespace lodestar::python
