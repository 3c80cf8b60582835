// lodestar.native._train: the trainers' loops, run without the GIL and open to Ctrl-C.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/unordered_set.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "bindings/gil.hpp"
#include "bindings/joined.hpp"
#include "train/lattice.hpp"
#include "train/merges.hpp"
#include "train/token_uses.hpp"

namespace nb = nanobind;

namespace lodestar::train {
namespace {

template <class T>
using Array = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
    return {array.data(), array.size()};
}

std::string_view view_of(const nb::bytes& data) { return {data.c_str(), data.size()}; }

nb::bytes bytes_of(const std::vector<u64>& numbers) {
    return nb::bytes(numbers.data(), numbers.size() * sizeof(u64));
}

// Runs work(pulse) without the GIL. Ten times a second the pulse takes it back, to run signal
// handlers and then `report`.
template <class Work>
auto released(Work work, const std::function<void()>& report = [] {}) {
    using Clock = std::chrono::steady_clock;
    Pulse pulse = [&report, last = Clock::now()]() mutable {
        if (Clock::now() - last < std::chrono::milliseconds(100)) return;
        const python::Locked locked;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        report();
        last = Clock::now();
    };
    const python::Released unlocked;
    return work(pulse);
}

void report_size(const nb::callable& progress, size_t size) {
    const nb::int_ argument(size);
    PyObject* const result =
        python::unless_exiting([&] { return PyObject_CallOneArg(progress.ptr(), argument.ptr()); });
    if (!result) throw nb::python_error();
    Py_DECREF(result);
}

template <class Learn>
auto learned(std::vector<std::string> tokens, std::vector<u64> lengths, nb::callable progress,
             Learn learn) {
    if (tokens.size() != lengths.size()) throw nb::value_error("each token needs a length");
    Vocabulary vocabulary{std::move(tokens), std::move(lengths), {}};
    released([&](const Pulse& pulse) { learn(vocabulary, pulse); },
             [&] { report_size(progress, vocabulary.tokens.size()); });
    return std::pair(std::move(vocabulary.tokens), std::move(vocabulary.merges));
}

void bind_table(nb::module_& module) {
    nb::class_<Cutting>(module, "Cutting")
        .def(nb::init<const WordSource*, const Cutter*, const WordSource*>(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(),
             nb::keep_alive<1, 4>());
    nb::class_<WordTable>(module, "WordTable")
        .def(nb::init<>())
        .def("count_lines",
             [](WordTable& table, const Cutting& cutting, nb::bytes lines, size_t threads) {
                 std::string_view view = view_of(lines);
                 released(
                     [&](const Pulse& pulse) { table.count_lines(cutting, view, threads, pulse); });
             })
        .def("count_texts",
             [](WordTable& table, const Cutting& cutting,
                const std::vector<std::string_view>& texts, size_t threads) {
                 released([&](const Pulse& pulse) { table.count(cutting, texts, threads, pulse); });
             })
        .def("count_joined",
             [](WordTable& table, const Cutting& cutting, python::JoinedBytes data,
                python::JoinedBounds bounds, size_t threads) {
                 released([&](const Pulse& pulse) {
                     std::vector<std::string_view> texts;
                     python::each_joined(data, bounds, [&](auto text) { texts.push_back(text); });
                     table.count(cutting, texts, threads, pulse);
                 });
             })
        .def("count_within",
             [](WordTable& table, const Cutting& cutting, const WordTable& texts, size_t threads) {
                 if (&table == &texts) throw nb::value_error("a table cannot be added to itself");
                 released([&](const Pulse& pulse) {
                     table.count_within(cutting, texts, threads, pulse);
                 });
             })
        .def("settle", &WordTable::settle, nb::call_guard<python::Released>())
        .def("add_table",
             [](WordTable& table, const WordTable& other, u64 floor) {
                 if (&table == &other) throw nb::value_error("a table cannot be added to itself");
                 released([&](const Pulse& pulse) { table.add_table(other, floor, pulse); });
             })
        .def(
            "add_dump",
            [](WordTable& table, nb::bytes dump, double times) {
                std::string_view view = view_of(dump);
                released([&](const Pulse& pulse) { table.add_dump(view, times, pulse); });
            },
            nb::arg(), nb::arg() = 1.0)
        .def("dump",
             [](const WordTable& table) {
                 std::string dump = released([&](const Pulse& pulse) { return table.dump(pulse); });
                 return nb::bytes(dump.data(), dump.size());
             })
        .def("__len__", &WordTable::size)
        .def("memory_bytes", &WordTable::memory_bytes)
        .def("totals", &WordTable::totals, nb::call_guard<python::Released>())
        .def("form_counts", [](const WordTable& table, bool raw) {
            return released([&](const Pulse& pulse) { return table.form_counts(raw, pulse); });
        });
}

void bind_merges(nb::module_& module) {
    nb::class_<MergeRules>(module, "MergeRules")
        .def(nb::init<size_t, u64, u64, bool, std::string, std::unordered_set<std::string>, size_t,
                      u32, u32>());
    module.def("learn_from_table", [](WordTable& table, bool raw,
                                      const std::unordered_map<u32, u32>& symbols, bool consume,
                                      std::vector<std::string> tokens, std::vector<u64> lengths,
                                      const MergeRules& rules, nb::callable progress) {
        return learned(tokens, lengths, progress, [&](Vocabulary& to, const Pulse& pulse) {
            learn_from_table(table, raw, symbols, consume, rules, to, pulse);
        });
    });
    module.def("learn_from_encoded", [](WordTable& table, const Model& model, size_t threads,
                                        std::vector<std::string> tokens, std::vector<u64> lengths,
                                        const MergeRules& rules, nb::callable progress) {
        return learned(tokens, lengths, progress, [&](Vocabulary& to, const Pulse& pulse) {
            learn_from_encoded(table, model, threads, rules, to, pulse);
        });
    });
    module.def("learn_from_ids", [](Array<u32> ids, Array<u32> sizes, Array<u64> counts,
                                    std::vector<std::string> tokens, std::vector<u64> lengths,
                                    const MergeRules& rules, nb::callable progress) {
        return learned(tokens, lengths, progress, [&](Vocabulary& to, const Pulse& pulse) {
            learn_from_ids(span_of(ids), span_of(sizes), span_of(counts), rules, to, pulse);
        });
    });
    module.def(
        "token_uses", [](const WordTable& table, bool raw, const Model& model, size_t threads) {
            return released(
                [&](const Pulse& pulse) { return token_uses(table, raw, model, threads, pulse); });
        });
}

void bind_lattice(nb::module_& module) {
    nb::class_<Lattice>(module, "Lattice")
        .def("__init__",
             [](Lattice* self, const WordTable& table, bool raw, size_t max_length,
                u64 min_frequency, size_t seeds) {
                 released([&](const Pulse& pulse) {
                     new (self) Lattice(table, raw, max_length, min_frequency, seeds, pulse);
                 });
             })
        .def("__len__", &Lattice::size)
        .def("units",
             [](const Lattice& lattice, size_t piece) {
                 return std::vector<u32>(lattice.units(piece).begin(), lattice.units(piece).end());
             })
        .def("occurrences", [](const Lattice& lattice) { return bytes_of(lattice.occurrences()); })
        .def("expected",
             [](const Lattice& lattice, Array<double> probabilities, size_t threads) {
                 return bytes_of(released([&](const Pulse& pulse) {
                     return lattice.expected(span_of(probabilities), threads, pulse);
                 }));
             })
        .def("detours",
             [](const Lattice& lattice, size_t threads) {
                 return bytes_of(
                     released([&](const Pulse& pulse) { return lattice.detours(threads, pulse); }));
             })
        .def("keep", [](Lattice& lattice, nb::bytes marks) {
            std::span view(static_cast<const u8*>(marks.data()), marks.size());
            released([&](const Pulse&) { lattice.keep(view); });
        });
}

}  // namespace

void bind_mdl(nb::module_& module);

}  // namespace lodestar::train

NB_MODULE(_train, module) {
    using namespace lodestar::train;
    bind_table(module);
    bind_merges(module);
    bind_lattice(module);
    bind_mdl(module);
}
