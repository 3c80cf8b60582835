// The encoder's calls.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "batch.hpp"
#include "joined.hpp"
#include "json_records.hpp"
#include "pattern_cutter.hpp"
#include "placing.hpp"
#include "values.hpp"
#include "words.hpp"

namespace lodestar::python {
namespace {

// Runs `work`, and reports an unpaired surrogate as Python does, with its index.
template <class Work>
auto naming_surrogates(nb::handle texts, Work work) {
    try {
        return work();
    } catch (const UnpairedSurrogate&) {
        for (nb::handle text :
             PyUnicode_Check(texts.ptr()) ? nb::make_tuple(texts) : nb::borrow(texts))
            checked(PyUnicode_AsUTF8String(text.ptr()));
        throw;
    }
}

// Encodes into the scratch of a workspace, and hands the ids to `take`.
template <class Take>
auto with_ids(const Encoder& encoder, nb::handle text, u64 seed, Take take) {
    const Source source = source_of(text.ptr());
    const Encoder::Lease work = encoder.lend();
    Ids& ids = work->scratch.ids;
    ids.clear();
    naming_surrogates(text, [&] {
        const Released unlocked(source.length >= kWorthUnlocking);
        encoder.encode(source, seed, *work, ids);
    });
    return take(ids);
}

nb::object ids(const Encoder& encoder, nb::handle text, u64 seed) {
    return with_ids(encoder, text, seed, list_of_ids);
}

PlacedTokens place(const Encoder& encoder, nb::handle text, u64 seed, bool open = false) {
    const Source source = source_of(text.ptr());
    PlacedTokens placed;
    naming_surrogates(text, [&] {
        const Released unlocked(source.length >= kWorthUnlocking);
        place_tokens(encoder.pipeline(), source, seed, *encoder.lend(), placed, open);
    });
    return placed;
}

nb::object offsets_of(const PlacedTokens& placed) {
    Buffer<Span> spans;
    for (const auto& token : placed.tokens) spans.push(token.span);
    return list_of_offsets(spans);
}

nb::tuple tokens(const Encoder& encoder, nb::handle text, u64 seed, bool open) {
    const PlacedTokens placed = place(encoder, text, seed, open);
    const size_t size = placed.tokens.size();
    const auto string = [&](size_t at) {
        return new_string(
            placed.string_of(placed.tokens[at], encoder.pipeline().model->vocabulary()));
    };
    return nb::make_tuple(
        list_of(size, [&](size_t at) { return shared_int(placed.tokens[at].id); }),
        list_of(size, string), offsets_of(placed),
        list_of(size, [&](size_t at) { return shared_int(placed.tokens[at].word); }));
}

nb::object offsets(const Encoder& encoder, nb::handle text, u64 seed) {
    return offsets_of(place(encoder, text, seed));
}

// The ids, then the starts, then the ends, in one array.
auto placed_rows(const Encoder& encoder, nb::handle text, u64 seed) {
    const PlacedTokens placed = place(encoder, text, seed);
    Buffer<u32> rows;
    for (const auto& token : placed.tokens) rows.push(token.id);
    for (const auto& token : placed.tokens) rows.push(token.span.begin);
    for (const auto& token : placed.tokens) rows.push(token.span.end);
    return to_array(rows);
}

// A tuple, since another thread could change a list while the GIL is released.
nb::tuple flat(const Encoder& encoder, nb::tuple texts, const std::vector<u32>& before,
               const std::vector<u32>& after, size_t threads) {
    std::vector<Source> sources;
    sources.reserve(texts.size());
    for (nb::handle text : texts) sources.push_back(source_of(text.ptr()));
    FlatIds<> result = naming_surrogates(texts, [&] {
        const Released unlocked;
        return encode_batch(encoder, {sources, before, after}, threads);
    });
    return nb::make_tuple(to_array(result.ids), to_array(result.bounds));
}

// As `flat`, of the texts that `each` gives. If `narrow`, the ids have 16 bits.
template <class Each>
nb::tuple flat_block(const Encoder& encoder, const std::vector<u32>& before,
                     const std::vector<u32>& after, bool narrow, size_t length, Each each) {
    const auto arrays = [&]<class Id>(Id) {
        FlatIds<Id> result = [&] {
            const Released unlocked;
            return encode_block<Id>(encoder, before, after, length, each);
        }();
        return nb::make_tuple(to_array(result.ids), to_array(result.bounds));
    };
    return narrow ? nb::tuple(arrays(u16{})) : nb::tuple(arrays(u32{}));
}

// The texts are the lines that are not empty, without their "\n". `block` must be valid UTF-8.
nb::tuple flat_lines(const Encoder& encoder, nb::bytes block, const std::vector<u32>& before,
                     const std::vector<u32>& after, bool narrow) {
    const string_view all(block.c_str(), block.size());
    return flat_block(encoder, before, after, narrow, all.size(), [&](auto add) {
        for (size_t at = 0, end; at < all.size(); at = end + 1) {
            end = std::min(all.find('\n', at), all.size());
            if (end > at) add(all.substr(at, end - at));
        }
    });
}

// The texts are those of a `JoinedTexts`.
nb::tuple flat_joined(const Encoder& encoder, JoinedBytes data, JoinedBounds bounds,
                      const std::vector<u32>& before, const std::vector<u32>& after, bool narrow) {
    return flat_block(encoder, before, after, narrow, data.size(),
                      [&](auto add) { each_joined(data, bounds, add); });
}

nb::tuple record_texts(nb::bytes lines, nb::bytes field) {
    const string_view all(lines.c_str(), lines.size()), name(field.c_str(), field.size());
    RecordTexts found = [&] {
        const Released unlocked;
        return texts_of_records(all, name);
    }();
    return nb::make_tuple(to_array(found.texts), to_array(found.bounds), to_array(found.left));
}

void make_encoder(Encoder* self, std::shared_ptr<const AddedPass> raw_tokens, StepList normalizers,
                  std::shared_ptr<const AddedPass> normalized_tokens, StepList pre_tokenizers,
                  std::shared_ptr<const Model> model, std::shared_ptr<const PatternCutter> cutter,
                  size_t cut_step, bool needs_spans) {
    new (self) Encoder({raw_tokens, normalized_tokens, normalizers, pre_tokenizers, model, cutter,
                        cut_step, needs_spans});
}

}  // namespace

void bind_encoder(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<CharSet>(module, "CharSet").def(nb::init<Words>());
    nb::class_<Encoder>(module, "Encoder")
        .def("__init__", make_encoder, "raw_tokens"_a, "normalizers"_a, "normalized_tokens"_a,
             "pre_tokenizers"_a, "model"_a, "cutter"_a.none(), "cut_step"_a, "needs_spans"_a)
        .def("ids", [](const Encoder& self, nb::handle text) { return ids(self, text, 0); })
        .def("ids", ids)
        .def("count",
             [](const Encoder& self, nb::handle text, u64 seed) {
                 return with_ids(self, text, seed, [](const Ids& ids) { return ids.size(); });
             })
        .def("tokens", tokens, "text"_a, "seed"_a, "open"_a = false)
        .def_prop_ro("stops_early", [](const Encoder& self) { return self.pipeline().stops_early; })
        .def("offsets", offsets)
        .def("placed", placed_rows)
        .def("flat_lines", flat_lines)
        .def("flat_joined", flat_joined)
        .def("flat", flat);
    module.def("record_texts", record_texts);

    nb::class_<WordSource>(module, "WordSource");
    nb::class_<WordCutter, WordSource>(module, "WordCutter").def(nb::init<StepList, bool, bool>());
}

}  // namespace lodestar::python
