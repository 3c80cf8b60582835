// Ids and offsets as Python's lists and arrays. The GIL guards the tables of shared objects.
#pragma once

#include <nanobind/ndarray.h>

#include "python.hpp"
#include "text.hpp"

namespace lodestar::python {

inline const Table<PyObject*> made_ints(260000);

// A new reference, or null. Small ints are made once.
inline PyObject* shared_int(u32 value) {
    if (value >= made_ints.size()) return PyLong_FromUnsignedLong(value);
    if (!made_ints[value]) [[unlikely]]
        made_ints[value] = PyLong_FromUnsignedLong(value);
    return Py_XNewRef(made_ints[value]);
}

inline PyObject* new_pair(Span span) {
    nb::object pair = checked(PyTuple_New(2));
    PyTuple_SET_ITEM(pair.ptr(), 0, checked(shared_int(span.begin)).release().ptr());
    PyTuple_SET_ITEM(pair.ptr(), 1, checked(shared_int(span.end)).release().ptr());
    PyObject_GC_UnTrack(pair.ptr());
    return pair.release().ptr();
}

constexpr u32 kSharedBegins = 4096, kSharedLengths = 16;
inline const Table<PyObject*> made_pairs(kSharedBegins* kSharedLengths);

// The offsets of short tokens near a text's start are made once.
inline nb::object list_of_offsets(std::span<const Span> spans) {
    constexpr size_t kAhead = 16;
    const auto slot = [](Span span) {
        const u32 length = span.end - span.begin;
        const bool is_shared = span.begin < kSharedBegins && length < kSharedLengths;
        return is_shared ? &made_pairs[length * kSharedBegins + span.begin] : nullptr;
    };
    return list_of(spans.size(), [&](size_t at) {
        if (at + kAhead < spans.size())
            if (PyObject** const ahead = slot(spans[at + kAhead])) prefetch(*ahead);
        PyObject** const made = slot(spans[at]);
        if (!made) return new_pair(spans[at]);
        if (!*made) [[unlikely]]
            *made = new_pair(spans[at]);
        return Py_NewRef(*made);
    });
}

// Each id costs two loads that are likely to miss, so both are started some way ahead.
inline nb::object list_of_ids(const Ids& ids) {
    constexpr size_t kAhead = 16;
    const auto slot = [&](size_t at) {
        return &made_ints[std::min<size_t>(ids[at], made_ints.size() - 1)];
    };
    for (size_t at = 0; at < std::min(ids.size(), kAhead); ++at) prefetch(*slot(at));
    return list_of(ids.size(), [&](size_t at) {
        if (at + kAhead < ids.size()) prefetch(*slot(at + kAhead));
        return shared_int(ids[at]);
    });
}

// The array takes the buffer's memory.
template <class T>
auto to_array(Buffer<T>& buffer, std::span<const size_t> shape) {
    T* data = buffer.release();
    const nb::capsule owner(data, [](void* memory) noexcept { std::free(memory); });
    return nb::ndarray<nb::numpy, T>(data, shape.size(), shape.data(), owner);
}

template <class T>
auto to_array(Buffer<T>& buffer) {
    return to_array(buffer, std::array{buffer.size()});
}

}  // namespace lodestar::python
