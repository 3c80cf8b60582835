// The encoder's calls.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "batch.hpp"
#include "pattern_cutter.hpp"
#include "placing.hpp"
#include "python.hpp"
#include "words.hpp"

namespace lodestar::python {
namespace {

// Below this many characters, giving up the GIL and waiting for it again costs more than the work.
constexpr size_t kWorthUnlocking = 2048;

// Small ints are made once and shared; the GIL guards the table.
const Table<PyObject*> made_ints(260000);

// A new reference.
PyObject* shared_int(u32 value) {
    if (value >= made_ints.size()) return PyLong_FromUnsignedLong(value);
    if (!made_ints[value]) [[unlikely]]
        made_ints[value] = PyLong_FromUnsignedLong(value);
    return Py_XNewRef(made_ints[value]);
}

// Each id costs two loads that are likely to miss, so both are started some way ahead.
nb::object list_of_ids(const Ids& ids) {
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

// Makes a text's `Encoding` with no Python code run, which would cost as much as a short text does.
struct Framer {
    std::shared_ptr<const Encoder> encoder;
    std::vector<u32> before, after;
    nb::object type, origin;
    std::vector<nb::object> slots;  // the descriptors of ids, origin, text, count and a cache

    nb::object encode(nb::handle text) const {
        size_t count = 0;
        const nb::object list = with_ids(*encoder, text, 0, [&](Ids& ids) {
            count = ids.size();
            ids.append(after);
            ids.append(before);
            std::rotate(ids.begin(), ids.end() - before.size(), ids.end());
            return list_of_ids(ids);
        });
        auto* const kind = reinterpret_cast<PyTypeObject*>(type.ptr());
        const nb::object made = checked(kind->tp_alloc(kind, 0)),
                         size = checked(PyLong_FromSize_t(count));
        const nb::handle values[] = {list, origin, text, size, Py_None};
        for (size_t at = 0; at < std::size(values); ++at) {
            PyObject* const slot = slots.at(at).ptr();
            if (Py_TYPE(slot)->tp_descr_set(slot, made.ptr(), values[at].ptr()))
                throw nb::python_error();
        }
        return made;
    }
};

PlacedTokens place(const Encoder& encoder, nb::handle text, u64 seed) {
    const Source source = source_of(text.ptr());
    return naming_surrogates(text, [&] {
        const Released unlocked(source.length >= kWorthUnlocking);
        return place_tokens(encoder.pipeline(), source, seed, *encoder.lend());
    });
}

nb::object offsets_of(const PlacedTokens& placed) {
    return list_of(placed.tokens.size(), [&](size_t at) {
        nb::object pair = checked(PyTuple_New(2));
        PyTuple_SET_ITEM(pair.ptr(), 0,
                         checked(shared_int(placed.tokens[at].span.begin)).release().ptr());
        PyTuple_SET_ITEM(pair.ptr(), 1,
                         checked(shared_int(placed.tokens[at].span.end)).release().ptr());
        PyObject_GC_UnTrack(pair.ptr());
        return pair.release().ptr();
    });
}

nb::tuple tokens(const Encoder& encoder, nb::handle text, u64 seed) {
    const PlacedTokens placed = place(encoder, text, seed);
    const size_t size = placed.tokens.size();
    const auto string = [&](size_t at) {
        const string_view token =
            placed.string_of(placed.tokens[at], encoder.pipeline().model->vocabulary());
        return PyUnicode_DecodeUTF8(token.data(), Py_ssize_t(token.size()), nullptr);
    };
    return nb::make_tuple(
        list_of(size, [&](size_t at) { return shared_int(placed.tokens[at].id); }),
        list_of(size, string), offsets_of(placed),
        list_of(size, [&](size_t at) { return shared_int(placed.tokens[at].word); }));
}

nb::object offsets(const Encoder& encoder, nb::handle text, u64 seed, const CharSet* trimmed,
                   bool add_prefix_space) {
    PlacedTokens placed = place(encoder, text, seed);
    if (trimmed)
        trim_offsets(placed, encoder.pipeline().model->vocabulary(), *trimmed, add_prefix_space);
    return offsets_of(placed);
}

template <class T>
auto to_array(Buffer<T>& buffer) {
    const size_t size = buffer.size();
    T* data = buffer.release();
    const nb::capsule owner(data, [](void* memory) noexcept { std::free(memory); });
    return nb::ndarray<nb::numpy, T, nb::ndim<1>>(data, {size}, owner);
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
    FlatIds result = naming_surrogates(texts, [&] {
        const Released unlocked;
        return encode_batch(encoder, {sources, before, after}, threads);
    });
    return nb::make_tuple(to_array(result.ids), to_array(result.bounds));
}

// As `flat`, of the lines that are not empty, without their "\n". `block` must be valid UTF-8.
nb::tuple flat_lines(const Encoder& encoder, nb::bytes block, const std::vector<u32>& before,
                     const std::vector<u32>& after) {
    const string_view all(block.c_str(), block.size());
    FlatIds result = [&] {
        const Released unlocked;
        std::vector<Source> lines;
        for (size_t at = 0, end; at < all.size(); at = end + 1) {
            end = std::min(all.find('\n', at), all.size());
            if (end > at) lines.push_back({all.data() + at, end - at, 0});
        }
        return encode_batch(encoder, {lines, before, after}, 1);
    }();
    return nb::make_tuple(to_array(result.ids), to_array(result.bounds));
}

void make_encoder(Encoder* self, std::shared_ptr<const AddedPass> raw_tokens, StepList normalizers,
                  std::shared_ptr<const AddedPass> normalized_tokens, StepList pre_tokenizers,
                  std::shared_ptr<const Model> model, std::shared_ptr<const PatternCutter> cutter,
                  size_t cut_step, bool needs_spans, bool vectorized) {
    new (self) Encoder({raw_tokens, normalized_tokens, normalizers, pre_tokenizers, model, cutter,
                        cut_step, needs_spans, vectorized && can_vectorize()});
}

}  // namespace

void bind_encoder(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<CharSet>(module, "CharSet").def(nb::init<Words>());
    nb::class_<Encoder>(module, "Encoder")
        .def("__init__", make_encoder, "raw_tokens"_a, "normalizers"_a, "normalized_tokens"_a,
             "pre_tokenizers"_a, "model"_a, "cutter"_a.none(), "cut_step"_a, "needs_spans"_a,
             "vectorized"_a)
        .def("ids", [](const Encoder& self, nb::handle text) { return ids(self, text, 0); })
        .def("ids", ids)
        .def("count",
             [](const Encoder& self, nb::handle text, u64 seed) {
                 return with_ids(self, text, seed, [](const Ids& ids) { return ids.size(); });
             })
        .def("tokens", tokens)
        .def("offsets", offsets, "text"_a, "seed"_a, "trimmed"_a.none(), "add_prefix_space"_a)
        .def("placed", placed_rows)
        .def("flat_lines", flat_lines)
        .def("flat", flat);

    nb::class_<Framer>(module, "Framer")
        .def(nb::init<std::shared_ptr<const Encoder>, std::vector<u32>, std::vector<u32>,
                      nb::object, nb::object, std::vector<nb::object>>())
        .def("encode", &Framer::encode);

    nb::class_<WordSource>(module, "WordSource");
    nb::class_<WordCutter, WordSource>(module, "WordCutter").def(nb::init<StepList, bool, bool>());
}

}  // namespace lodestar::python
