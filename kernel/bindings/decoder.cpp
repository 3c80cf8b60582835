// The decoder's calls.
#include "decoder.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include "python.hpp"

namespace lodestar::python {
namespace {

using Replacements = std::vector<std::pair<std::string, std::string>>;

// None if an id is unknown and may not be skipped, or is no plain int: the reference handles both.
nb::object decode(const Decoder& decoder, nb::list items, bool skip_special, bool skip_unknown) {
    Ids ids;
    ids.resize(items.size());
    for (size_t at = 0; at < ids.size(); ++at) {
        PyObject* item = PyList_GET_ITEM(items.ptr(), Py_ssize_t(at));
        if (!PyLong_Check(item)) return nb::none();
        int overflow;
        const long long id = PyLong_AsLongLongAndOverflow(item, &overflow);
        ids[at] = id < 0 || id > kNone ? kNone : u32(id);
    }
    Bytes out;
    std::optional<string_view> text;
    {
        const Released unlocked(ids.size() >= 1 << 14);
        text = decoder.decode(ids, skip_special, skip_unknown, out);
    }
    if (!text) return nb::none();
    return checked(PyUnicode_DecodeUTF8(text->data(), Py_ssize_t(text->size()), "replace"));
}

}  // namespace

void bind_decoder(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<TokenRule>(module, "TokenRule")
        .def(
            "__init__",
            [](TokenRule* self, std::optional<std::string> continuation, bool always_spaced,
               Replacements replacements) {
                new (self) TokenRule{continuation, always_spaced, replacements};
            },
            "continuation"_a.none(), "always_spaced"_a, "replacements"_a);
    nb::class_<Decoder>(module, "Decoder")
        .def("__init__",
             [](Decoder* self, std::shared_ptr<const Vocabulary> vocabulary,
                std::unordered_map<u32, std::string> added, const std::vector<u32>& special_ids,
                const TokenRule& first, const TokenRule& later, bool byte_level, bool byte_fallback,
                std::string stripped, size_t strip_count) {
                 new (self)
                     Decoder(std::move(vocabulary), std::move(added), special_ids,
                             {first, later, byte_level, byte_fallback, stripped, strip_count});
             })
        .def("decode", decode);
}

}  // namespace lodestar::python
