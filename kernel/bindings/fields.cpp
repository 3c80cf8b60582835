// An encoding's fields, each made when it is read.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "finisher.hpp"

namespace lodestar::python {

using Demand = Finisher::Demand;

Column column_named(string_view name) {
    constexpr string_view kNames[] = {"ids",           "tokens",   "offsets",
                                      "word_ids",      "type_ids", "special_tokens_mask",
                                      "attention_mask"};
    const auto found = std::find(std::begin(kNames), std::end(kNames), name);
    if (found == std::end(kNames)) throw nb::key_error("an encoding has no such column");
    return Column(found - kNames);
}

Frame::Frame(nb::handle frame) : source(nb::borrow(frame)) {
    const nb::object plain = frame.attr("plain");
    const nb::list ids = plain.attr("ids"), types = plain.attr("type_ids"),
                   special = plain.attr("special_tokens_mask"), texts = frame.attr("texts"),
                   trimmings = frame.attr("trimmings");
    tokens = plain.attr("tokens");
    for (size_t at = 0, place = 0; at < ids.size(); ++at) {
        const auto id = nb::cast<std::int64_t>(ids[at]);
        items.push_back({kNone, u32(id), nb::cast<u32>(types[at]), nb::cast<u32>(special[at])});
        if (id >= 0) continue;
        items.back().text = nb::cast<u32>(texts[place]);
        items.back().trimmings = nb::cast<u32>(trimmings[place++]);
    }
}

PyObject* TokenStrings::of(u32 id) {
    if (id < made_.size() && made_[id]) [[likely]]
        return made_[id].ptr();
    const Pipeline& pipeline = encoder_->pipeline();
    const Vocabulary& vocabulary = pipeline.model->vocabulary();
    if (!vocabulary.has(id) || id == pipeline.model->id_spelled_as_text() ||
        pipeline.raw_tokens->has(id) || pipeline.normalized_tokens->has(id))
        return nullptr;
    made_.resize(vocabulary.id_bound());
    return (made_[id] = checked(new_string(vocabulary.token(id)))).ptr();
}

std::vector<size_t> whole_lengths(const Finisher& finisher, const std::shared_ptr<Input>& input) {
    const auto tokens = std::span(input->tokens).first(input->count);
    if (!tokens.front()->is_whole || !tokens.back()->is_whole)
        finisher.read({&input, 1}, true, tokens[0]->is_placed ? Demand::Places : Demand::Fields);
    std::vector<size_t> lengths;
    for (const auto& text : tokens) lengths.push_back(text->ids.size());
    return lengths;
}

Layout Fields::layout(const Input::Tokens& tokens) const {
    const Padding* const padding = finisher->padding ? &*finisher->padding : nullptr;
    return {frame->items, runs, {tokens[0].get(), tokens[1].get()}, padding, target};
}

// Whether a column needs places that have not been worked out.
bool Fields::lacks(Column column) const {
    if (input->tokens[0]->is_placed) return false;
    if (column == Column::WordIds) return !input->tokens[0]->has_words;
    if (column != Column::Tokens) return column == Column::Offsets;
    bool lacking = false;
    const auto look = [&](const FrameItem&, const PassageTokens& text, Run run) {
        for (size_t at = run.first; at < run.second; ++at)
            lacking |= !finisher->strings->of(text.ids[at]);
    };
    layout(input->tokens).walk([](size_t) {}, look, [](size_t) {});
    return lacking;
}

Input::Tokens Fields::tokens_for(Column column) const {
    const bool is_lacking = lacks(column);
    const bool uses_places = is_lacking || column == Column::Offsets ||
                             (column == Column::WordIds && !input->passages[0].is_split);
    finisher->demand = std::max(finisher->demand, uses_places ? Demand::Places : Demand::Fields);
    if (is_lacking) {
        const bool whole = input->tokens[0]->is_whole && input->tokens[input->count - 1]->is_whole;
        finisher->read({&input, 1}, whole, Demand::Places);
    }
    return input->tokens;
}

nb::object Fields::ids() const {
    Ids values;
    values.room(size());
    layout(input->tokens).write(Column::Ids, values);
    return list_of_ids(values);
}

Buffer<Span> Fields::offsets() const {
    Buffer<Span> spans;
    spans.room(size());
    layout(tokens_for(Column::Offsets))
        .write_offsets(finisher->trimming, finisher->encoder->pipeline().model->vocabulary(),
                       spans);
    return spans;
}

nb::object Fields::strings() const {
    const Input::Tokens tokens = tokens_for(Column::Tokens);
    const Vocabulary& vocabulary = finisher->encoder->pipeline().model->vocabulary();
    const nb::object list = checked(PyList_New(Py_ssize_t(size())));
    Py_ssize_t done = 0;
    const auto put = [&](nb::object string) {
        PyList_SET_ITEM(list.ptr(), done++, string.release().ptr());
    };
    const auto put_run = [&](const FrameItem&, const PassageTokens& text, Run run) {
        for (size_t at = run.first; at < run.second; ++at) {
            PyObject* const shared = finisher->strings->of(text.ids[at]);
            put(shared ? nb::borrow(shared)
                       : checked(new_string(
                             text.placed.string_of(text.placed.tokens[at], vocabulary))));
        }
    };
    layout(tokens).walk([&](size_t at) { put(frame->tokens[at]); }, put_run,
                        [&](size_t count) {
                            while (count--) put(finisher->pad_token);
                        });
    return list;
}

nb::object Fields::column(Column column) const {
    if (column == Column::Ids) return ids();
    if (column == Column::Tokens) return strings();
    if (column == Column::Offsets) return list_of_offsets(offsets());
    Ids values;
    values.room(size());
    layout(tokens_for(column)).write(column, values);
    const bool has_gaps = column == Column::WordIds;
    return list_of(values.size(), [&](size_t at) {
        return has_gaps && values[at] == kNone ? Py_NewRef(Py_None) : shared_int(values[at]);
    });
}

void Fields::write(Column column, Buffer<std::int64_t>& out) const {
    if (column == Column::Offsets) {
        for (const Span span : offsets())
            out.append(std::array<std::int64_t, 2>{span.begin, span.end});
        return;
    }
    Ids values;
    values.room(size());
    layout(input->tokens).write(column, values);
    out.end_at(std::copy(values.begin(), values.end(), out.room(values.size())));
}

nb::object Fields::ranges() const {
    return finisher->plan.attr("ranges")(frame->source, runs, target);
}

nb::list Fields::windows() const {
    nb::list windows;
    if (!finisher->truncation) return windows;
    const auto lengths = whole_lengths(*finisher, input);
    Fields window = *this;
    for (nb::handle one : finisher->plan.attr("windows")(frame->source, runs, lengths, size())) {
        if (!window.frame->source.is(one[0])) window.frame = std::make_shared<Frame>(one[0]);
        window.runs = nb::cast<std::vector<Run>>(one[1]);
        windows.append(nb::cast(window, nb::rv_policy::copy));
    }
    return windows;
}

void bind_fields(nb::module_& module) {
    nb::class_<TokenStrings>(module, "TokenStrings")
        .def(nb::init<std::shared_ptr<const Encoder>>());
    nb::class_<Fields>(module, "KernelFields")
        .def("column",
             [](const Fields& self, string_view name) { return self.column(column_named(name)); })
        .def("size", &Fields::size)
        .def("sequences",
             [](const Fields& self) -> nb::object { return self.frame->source.attr("sequences"); })
        .def("ranges", &Fields::ranges)
        .def("windows", &Fields::windows);
}

}  // namespace lodestar::python
