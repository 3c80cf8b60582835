// The MDL trainer's corpus. Python runs the loop, so Ctrl-C is heard between merges.
#include "train/mdl.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/gil.hpp"

namespace nb = nanobind;

namespace lodestar::train {

void bind_mdl(nb::module_& module) {
    using Unlocked = nb::call_guard<python::Released>;
    nb::class_<Description>(module, "Description")
        .def("__init__",
             [](Description* self, const WordSource& source,
                const std::vector<string_view>& documents, u32 max_length, bool pooled) {
                 new (self) Description(source, documents, max_length, pooled, [] {
                     if (PyErr_CheckSignals() != 0) throw nb::python_error();
                 });
             })
        .def_prop_ro("alphabet", &Description::alphabet)
        .def_prop_ro("tokens", [](const Description& self) { return self.counts().tokens(); })
        .def_prop_ro("in_use", [](const Description& self) { return self.counts().in_use(); })
        .def_prop_ro("cells", [](const Description& self) { return self.counts().cells(); })
        .def("cost", [](const Description& self) { return self.counts().cost(); })
        .def("shortlist", &Description::shortlist)
        .def("bar", &Description::bar)
        .def("change", &Description::change)
        .def("merge", &Description::merge, Unlocked());
}

}  // namespace lodestar::train
