// Moving values between Python and the kernel.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "gil.hpp"
#include "source.hpp"

namespace nb = nanobind;

namespace lodestar::python {

void bind_steps(nb::module_& module);
void bind_models(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_encoder(nb::module_& module);
void bind_finisher(nb::module_& module);
void bind_decoder(nb::module_& module);

// Valid while the string lives.
inline Source source_of(PyObject* text) {
    if (!PyUnicode_Check(text)) throw nb::type_error("a text must be a str");
#if PY_VERSION_HEX < 0x030C0000
    if (PyUnicode_READY(text) < 0) throw nb::python_error();
#endif
    return {PyUnicode_DATA(text), size_t(PyUnicode_GET_LENGTH(text)),
            PyUnicode_IS_ASCII(text) ? 0 : int(PyUnicode_KIND(text))};
}

inline nb::object checked(PyObject* made) {
    if (!made) throw nb::python_error();
    return nb::steal(made);
}

// A new reference, or null.
inline PyObject* new_string(string_view text) {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr);
}

// A list of `make(0)`, `make(1)` and so on, each of which is a new reference.
template <class Make>
nb::object list_of(size_t size, Make make) {
    nb::object list = checked(PyList_New(Py_ssize_t(size)));
    for (size_t at = 0; at < size; ++at) {
        PyObject* item = make(at);
        if (!item) throw nb::python_error();
        PyList_SET_ITEM(list.ptr(), Py_ssize_t(at), item);
    }
    return list;
}

}  // namespace lodestar::python

// An `array` or `bytes` as a span, with no copy and no need of numpy.
template <class T>
struct nanobind::detail::type_caster<std::span<const T>> {
    NB_TYPE_CASTER(std::span<const T>, const_name("collections.abc.Buffer"))

    bool from_python(handle source, uint8_t, cleanup_list*) noexcept {
        if (PyObject_GetBuffer(source.ptr(), &buffer, PyBUF_C_CONTIGUOUS)) {
            PyErr_Clear();
            return false;
        }
        value = {static_cast<const T*>(buffer.buf), size_t(buffer.len) / sizeof(T)};
        return buffer.itemsize == sizeof(T);
    }
    ~type_caster() { PyBuffer_Release(&buffer); }

    Py_buffer buffer{};
};
