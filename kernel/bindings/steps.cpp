// The parts of a pipeline that come before the model.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "added_tokens.hpp"
#include "normal_form.hpp"
#include "pattern_cutter.hpp"
#include "precompiled.hpp"
#include "python.hpp"
#include "rewriters.hpp"
#include "splitters.hpp"

namespace lodestar::python {
namespace {

// A pattern that no DFA holds: a Python function finds its matches, counting characters.
class PythonMatcher final : public Matcher {
public:
    explicit PythonMatcher(nb::callable find) : find_(std::move(find)) {}

    void find_all(string_view text, Ranges& out, Pulse&) const override {
        const Locked locked;
        const nb::str argument(text.data(), text.size());
        const nb::object matches = checked(
            unless_exiting([&] { return PyObject_CallOneArg(find_.ptr(), argument.ptr()); }));
        size_t characters = 0;
        u32 bytes = 0;
        const auto to_bytes = [&](size_t position) {
            for (; characters < position && bytes < text.size(); ++characters)
                bytes += utf8::length(text[bytes]);
            return bytes;
        };
        for (const auto& [start, end] : nb::cast<std::vector<std::pair<size_t, size_t>>>(matches)) {
            const u32 begin = to_bytes(start);
            out.push(begin, to_bytes(end));
        }
    }

private:
    nb::callable find_;
};

void make_added_pass(
    AddedPass* self,
    const std::vector<std::tuple<std::string, u32, bool, bool, bool, bool>>& entries, Words spaces,
    Words word_characters, bool resumes) {
    std::vector<AddedToken> tokens;
    for (const auto& [text, id, single_word, lstrip, rstrip, rejected] : entries)
        tokens.push_back({text, id, single_word, lstrip, rstrip, rejected});
    new (self) AddedPass(std::move(tokens), spaces, word_characters, resumes);
}

void make_cutter(PatternCutter* self, Words classes, std::span<const u8> before,
                 std::span<const u8> after, std::span<const u8> second, u8 any_second) {
    const auto table = [](std::span<const u8> bits) {
        std::array<u8, 16> padded{};
        std::copy_n(bits.begin(), std::min(bits.size(), padded.size()), padded.begin());
        return padded;
    };
    new (self) PatternCutter(classes, {table(before), table(after), table(second), any_second});
}

}  // namespace

void bind_steps(nb::module_& module) {
    using Shorts = std::span<const u16>;
    using Pattern = std::shared_ptr<const Matcher>;

    nb::class_<Matcher>(module, "Matcher");
    nb::class_<DfaMatcher, Matcher>(module, "DfaMatcher")
        .def(nb::init<Words, u32, Shorts, std::span<const u8>, Shorts>());
    nb::class_<PythonMatcher, Matcher>(module, "PythonMatcher").def(nb::init<nb::callable>());

    nb::class_<Step>(module, "Step");
    nb::class_<Translate, Step>(module, "Translate").def(nb::init<Words, Words, Words>());
    nb::class_<Replace, Step>(module, "Replace")
        .def(nb::init<Pattern, std::string, bool>(), nb::arg("matcher"), nb::arg("content"),
             nb::arg("may_open") = false);
    nb::class_<Prefix, Step>(module, "Prefix").def(nb::init<std::string, bool, bool, bool>());
    nb::class_<Strip, Step>(module, "Strip").def(nb::init<Words, bool, bool>());
    nb::class_<SpellBytes, Step>(module, "SpellBytes").def(nb::init<>());
    nb::class_<NormalForm, Step>(module, "NormalForm").def(nb::init<Words, Words, Words>());
    nb::class_<Precompiled, Step>(module, "Precompiled")
        .def("__init__", [](Precompiled* self, std::span<const char> table, Words graphemes) {
            new (self) Precompiled({table.data(), table.size()}, graphemes);
        });
    nb::class_<Split, Step>(module, "Split")
        .def("__init__", [](Split* self, Pattern matcher, int behavior, bool invert) {
            new (self) Split(std::move(matcher), Behavior(behavior), invert);
        });
    nb::class_<FixedLength, Step>(module, "FixedLength").def(nb::init<size_t>());
    nb::class_<ScriptSplit, Step>(module, "ScriptSplit").def(nb::init<Words>());

    nb::class_<AddedPass>(module, "AddedPass").def("__init__", make_added_pass);
    nb::class_<Cutter>(module, "Cutter");
    nb::class_<PatternCutter, Cutter>(module, "PatternCutter").def("__init__", make_cutter);
}

}  // namespace lodestar::python
