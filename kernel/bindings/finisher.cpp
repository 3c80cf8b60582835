#include "finisher.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "parallel.hpp"

namespace lodestar::python {
namespace {

using Demand = Finisher::Demand;
using Inputs = std::span<const std::shared_ptr<Input>>;
using Self = nb::pointer_and_handle<Finisher>;

// Below this many characters, a batch is done before threads would have started.
constexpr size_t kWorthThreads = 1 << 16;
// Places cost several times the memory of ids, so a longer input gets them only when asked.
constexpr size_t kLongestGuessed = 1 << 20;

bool is_sequence(nb::handle value) {
    return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
}

// Any other shape is for the caller to convert, or to name in an error.
[[noreturn]] void decline() { throw nb::type_error("an input is not made of str, list and tuple"); }

// A copy, since another thread could change a list while the GIL is released.
nb::tuple frozen(nb::handle sequence) {
    if (!is_sequence(sequence)) decline();
    return nb::borrow<nb::tuple>(checked(PySequence_Tuple(sequence.ptr())));
}

void add_passage(Input& input, nb::handle side, bool is_split) {
    Passage& passage = input.passages[input.count];
    passage.is_split = is_split;
    if (!is_split) {
        passage.text = source_of(side.ptr());
        input.owners[input.count++] = nb::borrow(side);
        return;
    }
    const nb::tuple words = frozen(side);
    passage.words.reserve(words.size());
    for (nb::handle word : words) passage.words.push_back(source_of(word.ptr()));
    input.owners[input.count++] = words;
}

std::shared_ptr<Input> input_of(nb::handle text, nb::handle pair, bool is_split) {
    const auto input = std::make_shared<Input>();
    add_passage(*input, text, is_split);
    if (!pair.is_none()) add_passage(*input, pair, is_split);
    return input;
}

std::shared_ptr<Input> input_of(nb::handle item, bool is_split) {
    if (!is_sequence(item)) return input_of(item, Py_None, is_split);
    const nb::tuple parts = frozen(item);
    if (is_split && (parts.empty() || nb::isinstance<nb::str>(parts[0])))
        return input_of(parts, Py_None, true);
    if (parts.size() != 2 || parts[1].is_none()) decline();
    return input_of(parts[0], parts[1], is_split);
}

void draw_seeds(nb::handle draw, Input& input) {
    for (Passage& passage : std::span(input.passages).first(input.count)) {
        passage.seeds.resize(passage.is_split ? passage.words.size() : 1);
        for (u64& seed : passage.seeds) seed = nb::cast<u64>(draw());
    }
}

Input::Tokens read_input(const Finisher& finisher, const Input& input, bool whole, bool with_places,
                         Workspace& work) {
    const size_t added = finisher.added[input.count - 1];
    const size_t enough =
        whole || !finisher.truncation ? kAllTokens : finisher.truncation->enough(added);
    Input::Tokens tokens;
    const auto read = [&](size_t text, size_t wanted) {
        tokens[text] = std::make_shared<PassageTokens>(
            read_passage(*finisher.encoder, input.passages[text], wanted, with_places, work));
    };
    for (size_t text = 0; text < input.count; ++text) read(text, enough);
    if (input.count == 2 && std::min(tokens[0]->ids.size(), tokens[1]->ids.size()) >= enough &&
        finisher.truncation->compares_lengths(added))
        for (size_t text = 0; text < 2; ++text)
            if (!tokens[text]->is_whole) read(text, kAllTokens);
    return tokens;
}

// A guess must not change the outcome, and places have limits that ids do not.
Input::Tokens read_guessing(const Finisher& finisher, const Input& input, Workspace& work) {
    try {
        return read_input(finisher, input, false, input.length() <= kLongestGuessed, work);
    } catch (const std::invalid_argument&) {
        return read_input(finisher, input, false, false, work);
    }
}

// Threads may finish in any order, and a window relies on all that was read when it was made.
bool holds_all_of(const PassageTokens& tokens, const PassageTokens* earlier) {
    return !earlier ||
           (tokens.is_whole >= earlier->is_whole && tokens.is_placed >= earlier->is_placed);
}

Fields lay_out(Self self, const std::shared_ptr<Input>& input) {
    Finisher& finisher = *self.p;
    const size_t count = input->count;
    ByText<size_t> lengths{};
    for (size_t text = 0; text < count; ++text) lengths[text] = input->tokens[text]->ids.size();
    std::optional<ByText<Run>> kept = ByText<Run>{Run{0, lengths[0]}, Run{0, lengths[1]}};
    if (finisher.truncation)
        kept = finisher.truncation->kept(finisher.added[count - 1], {lengths.data(), count});
    if (!kept) {
        finisher.plan.attr("kept")(whole_lengths(finisher, input));  // It words the error.
        throw std::logic_error("the kernel refused a truncation that the reference allows");
    }
    std::shared_ptr<const Frame>& frame = finisher.frames[count - 1];
    if (!frame) frame = std::make_shared<Frame>(finisher.plan.attr(count == 2 ? "pair" : "single"));
    Fields fields{nb::borrow(self.h), self.p, input, frame, {}};
    for (const FrameItem& item : fields.frame->items)
        if (item.text != kNone) fields.runs.push_back((*kept)[item.text]);
    return fields;
}

std::vector<Fields> finish(Self self, Inputs inputs, Demand needed) {
    Finisher& finisher = *self.p;
    if (!finisher.draw.is_none())
        for (const auto& input : inputs) draw_seeds(finisher.draw, *input);
    finisher.read(inputs, false, needed,
                  std::exchange(finisher.demand, Demand::Ids) == Demand::Places);
    std::vector<Fields> batch;
    batch.reserve(inputs.size());
    for (const auto& input : inputs) batch.push_back(lay_out(self, input));
    if (!finisher.padding) return batch;
    size_t longest = 0;
    for (const Fields& fields : batch) longest = std::max(longest, fields.size());
    for (Fields& fields : batch) fields.target = finisher.padding->target(longest);
    return batch;
}

// Makes an `Encoding` with no Python code run, which would cost as much as a short text does.
nb::object new_encoding(Self self, nb::handle ids, nb::handle fields, nb::handle text) {
    auto* const kind = reinterpret_cast<PyTypeObject*>(self.p->kind.ptr());
    const nb::object made = checked(kind->tp_alloc(kind, 0));
    const nb::handle values[] = {ids, fields, Py_None, self.h, text};
    for (size_t at = 0; at < std::size(values); ++at) {
        PyObject* const slot = self.p->slots.at(at).ptr();
        if (Py_TYPE(slot)->tp_descr_set(slot, made.ptr(), values[at].ptr()))
            throw nb::python_error();
    }
    return made;
}

nb::object encoding_of(Self self, Fields& fields) {
    const nb::object ids = fields.ids();
    return new_encoding(self, ids, nb::cast(std::move(fields)), Py_None);
}

nb::object encode(Self self, nb::handle text, nb::handle pair, bool is_split) {
    const auto input = input_of(text, pair, is_split);
    return encoding_of(self, finish(self, {&input, 1}, Demand::Ids)[0]);
}

// While a program reads only ids, a plain text's encoding keeps nothing but the text.
nb::object encode_text(Self self, nb::handle text) {
    const Finisher& finisher = *self.p;
    if (!finisher.ends || finisher.demand != Demand::Ids) return encode(self, text, Py_None, false);
    const Source source = source_of(text.ptr());
    const Encoder::Lease work = finisher.encoder->lend();
    Ids& ids = work->scratch.ids;
    ids.clear();
    ids.append((*finisher.ends)[0]);
    {
        const Released unlocked(source.length >= kWorthUnlocking);
        finisher.encoder->encode(source, 0, *work, ids);
    }
    ids.append((*finisher.ends)[1]);
    return new_encoding(self, list_of_ids(ids), Py_None, text);
}

Demand demand_of(Column column) {
    return column == Column::Offsets || column == Column::WordIds ? Demand::Places : Demand::Fields;
}

Fields fields_of(Self self, nb::handle text, string_view name) {
    const auto input = input_of(text, Py_None, false);
    self.p->read({&input, 1}, false, demand_of(column_named(name)));
    self.p->demand = std::max(self.p->demand, Demand::Fields);
    return lay_out(self, input);
}

nb::object rows_of(std::span<const Fields> batch, Column column, bool as_array, Pulse& pulse) {
    const size_t width = batch.empty() ? 0 : batch[0].size();
    if (!as_array || column == Column::Tokens || column == Column::WordIds ||
        std::any_of(batch.begin(), batch.end(), [&](auto& one) { return one.size() != width; })) {
        return list_of(batch.size(), [&](size_t at) {
            pulse.add(batch[at].size());
            return batch[at].column(column).release().ptr();
        });
    }
    const size_t shape[] = {batch.size(), width, 2}, depth = column == Column::Offsets ? 2 : 1;
    Buffer<std::int64_t> values;
    values.room(batch.size() * width * depth);
    for (const Fields& fields : batch) fields.write(column, values);
    return nb::cast(to_array(values, {shape, 1 + depth}));
}

nb::tuple encode_batch(Self self, nb::handle items, bool is_split, nb::tuple names, bool as_arrays,
                       bool with_encodings) {
    const nb::tuple held = frozen(items);
    std::vector<std::shared_ptr<Input>> inputs;
    inputs.reserve(held.size());
    for (nb::handle item : held) inputs.push_back(input_of(item, is_split));
    const auto column = [](nb::handle name) { return column_named(nb::cast<string_view>(name)); };
    Demand needed = Demand::Ids;
    for (nb::handle name : names) needed = std::max(needed, demand_of(column(name)));

    std::vector<Fields> batch = finish(self, inputs, needed);
    Pulse pulse;
    nb::dict columns;
    for (nb::handle name : names) columns[name] = rows_of(batch, column(name), as_arrays, pulse);
    self.p->demand = Demand::Ids;  // What is asked for by name needs no guess.
    const nb::object encodings = list_of(with_encodings ? batch.size() : 0, [&](size_t at) {
        pulse.add(batch[at].size());
        return encoding_of(self, batch[at]).release().ptr();
    });
    return nb::make_tuple(encodings, columns);
}

void set_truncation(Finisher& self, size_t max_length, size_t stride, int strategy, bool cuts_left,
                    bool is_version_2) {
    self.truncation = {max_length, stride, Truncation::Strategy(strategy), cuts_left, is_version_2};
}

void set_padding(Finisher& self, std::optional<size_t> length, size_t multiple, bool pads_left,
                 u32 id, u32 type_id, nb::str token) {
    self.padding = {length, std::max<size_t>(multiple, 1), pads_left, id, type_id};
    self.pad_token = token;
}

void add_trim(Finisher& self, bool add_prefix_space, std::shared_ptr<const CharSet> spaces) {
    self.trimming.steps.push_back({add_prefix_space});
    self.trimming.spaces = std::move(spaces);
}

void make_finisher(Finisher* self, std::shared_ptr<const Encoder> encoder,
                   std::shared_ptr<TokenStrings> strings, nb::object plan, nb::object kind,
                   std::vector<nb::object> slots, std::optional<ByText<std::vector<u32>>> ends,
                   nb::object draw, nb::object timed, nb::object cores) {
    const auto added = nb::cast<ByText<size_t>>(plan.attr("added"));
    new (self) Finisher{encoder, strings, plan,  kind, draw, timed, cores, {},
                        slots,   ends,    added, {},   {},   {},    {}};
}

}  // namespace

void Finisher::read(Inputs inputs, bool whole, Demand needed, bool guesses_places) const {
    size_t length = 0;
    for (const auto& input : inputs) length += input->length();
    const bool is_shared = length >= kWorthThreads && inputs.size() > 1 && timed.is_none();
    const size_t threads =
        is_shared
            ? std::min({nb::cast<size_t>(cores()), length / (kWorthThreads / 2), kMostThreads})
            : 1;

    std::vector<Input::Tokens> read(inputs.size());
    const auto read_one = [&](size_t at, Workspace& work) {
        read[at] = guesses_places && needed != Demand::Places
                       ? read_guessing(*this, *inputs[at], work)
                       : read_input(*this, *inputs[at], whole, needed == Demand::Places, work);
    };
    const auto read_all = [&] {
        const Released unlocked(length >= kWorthUnlocking);
        if (threads == 1) {
            const Encoder::Lease work = encoder->lend();
            for (size_t at = 0; at < inputs.size(); ++at) read_one(at, *work);
            return;
        }
        std::vector<Encoder::Lease> works;
        while (works.size() < threads) works.push_back(encoder->lend());
        const auto job = [&](size_t worker, size_t at) { read_one(at, *works[worker]); };
        run_jobs(inputs.size(), threads, job, check_interrupt);
    };
    timed.is_none() ? read_all() : void(timed(length, nb::cpp_function(read_all)));

    for (size_t at = 0; at < inputs.size(); ++at) {
        Input& input = *inputs[at];
        for (size_t text = 0; text < input.count; ++text)
            if (!holds_all_of(*read[at][text], input.tokens[text].get()))
                return this->read(inputs, true, Demand::Places);
        input.tokens = std::move(read[at]);
    }
}

void bind_finisher(nb::module_& module) {
    using namespace nb::literals;
    bind_fields(module);
    nb::class_<Finisher>(module, "Finisher")
        .def("__init__", make_finisher, "encoder"_a, "strings"_a, "plan"_a, "kind"_a, "slots"_a,
             "ends"_a.none(), "draw"_a.none(), "timed"_a.none(), "cores"_a)
        .def("set_truncation", set_truncation)
        .def("set_padding", set_padding, "length"_a.none(), "multiple"_a, "pads_left"_a, "id"_a,
             "type_id"_a, "token"_a)
        .def("add_trim", add_trim)
        .def("encode", encode, "text"_a, "pair"_a.none(), "is_split"_a)
        .def("encode_text", encode_text)
        .def("encode_batch", encode_batch)
        .def("fields", fields_of);
}

}  // namespace lodestar::python
