// Vocabularies, merges and models.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bpe.hpp"
#include "cluster_bpe.hpp"
#include "json_tables.hpp"
#include "python.hpp"
#include "unigram.hpp"
#include "word_models.hpp"

namespace lodestar::python {
namespace {

using Tokens = std::shared_ptr<const Vocabulary>;

// From (token, id) pairs given as two iterables, which spares a tuple for each.
void make_vocabulary(Vocabulary* self, size_t count, nb::iterable tokens, nb::iterable ids) {
    Vocabulary vocabulary(count);
    Bytes text;
    nb::iterator id = ids.begin();
    for (nb::handle token : tokens) {
        if (!count-- || id == ids.end()) throw nb::value_error("tokens and ids differ in number");
        const u32 value = nb::cast<u32>(*id);
        if (value >> Vocabulary::kIdBits)
            throw nb::value_error("an id is too large for the kernel");
        vocabulary.add(source_of(token.ptr()).read(text), value);
        ++id;
    }
    new (self) Vocabulary(std::move(vocabulary));
}

// The merges as ids. `complete` is false if one of them names or makes no token, or lacks the
// prefix.
struct Merges {
    std::vector<Merge> list;
    bool complete = true;

    Merges(const Vocabulary& vocabulary, std::span<const char> packed, string_view prefix) {
        list.reserve(size_t(std::count(packed.begin(), packed.end(), kSeparator)) / 2);
        Bytes joined;
        for (string_view halves(packed.data(), packed.size()); !halves.empty();)
            add_batch(vocabulary, halves, prefix, joined);
    }

    bool has_repeats() const {
        std::vector<u64> keys;
        for (const Merge& merge : list) keys.push_back(u64{merge.result} << 32 | merge.left);
        std::ranges::stable_sort(keys);
        return std::ranges::adjacent_find(keys) != keys.end();
    }

private:
    // Takes several merges, so that their look-ups wait for memory together.
    void add_batch(const Vocabulary& vocabulary, string_view& halves, string_view prefix,
                   Bytes& joined) {
        constexpr size_t kBatch = 16;
        Vocabulary::Key lefts[kBatch], rights[kBatch], results[kBatch];
        size_t size = 0, bytes = 0;
        while (size < kBatch && !halves.empty()) {
            lefts[size] = vocabulary.fetch(take_separated(halves));
            rights[size] = vocabulary.fetch(take_separated(halves));
            bytes += lefts[size].text.size() + rights[size].text.size();
            const bool has_prefix = rights[size].text.starts_with(prefix);
            complete &= has_prefix;
            size += has_prefix;
        }
        joined.clear();
        joined.room(bytes);  // so that the results stay where they are
        for (size_t at = 0; at < size; ++at) {
            const size_t begin = joined.size();
            joined.append(lefts[at].text);
            joined.append(rights[at].text.substr(prefix.size()));
            results[at] = vocabulary.fetch(view(joined).substr(begin));
        }
        for (size_t at = 0; at < size; ++at) {
            const Merge merge{vocabulary.find_key(lefts[at]), vocabulary.find_key(rights[at]),
                              vocabulary.find_key(results[at])};
            const bool resolves = std::max({merge.left, merge.right, merge.result}) != kNone;
            if (resolves) list.push_back(merge);
            complete &= resolves;
        }
    }
};

std::optional<u32> id_of(const Vocabulary& vocabulary, nb::handle token) {
    string_view text;
    const u32 id = nb::try_cast(token, text) ? vocabulary.find(text) : kNone;
    return id == kNone ? std::nullopt : std::optional(id);
}

nb::object tokens_of(const Vocabulary& vocabulary, std::span<const u32> ids) {
    return list_of(ids.size(), [&](size_t at) {
        if (!vocabulary.has(ids[at])) throw nb::value_error("no token has this id");
        return new_string(vocabulary.token(ids[at]));
    });
}

void make_bpe(Bpe* self, Tokens tokens, const Merges& merges, double dropout,
              std::optional<std::string> unk_token, std::string prefix, std::string suffix,
              bool fuse_unk, bool byte_fallback, bool ignore_merges, bool raw_bytes,
              bool spans_words) {
    new (self) Bpe(std::move(tokens), merges.list,
                   {dropout, unk_token, prefix, suffix, fuse_unk, byte_fallback, ignore_merges,
                    raw_bytes, spans_words});
}

// With no `classes` of graphemes, each code point is a symbol.
void make_cluster_bpe(ClusterBpe* self, Tokens tokens, const Merges& merges, double dropout,
                      std::string unk_token, Words classes,
                      std::vector<std::tuple<std::string, std::string, std::string>> joins,
                      bool unk_fallback) {
    ClusterOptions options{dropout, unk_token, {}, {}, unk_fallback};
    if (!classes.empty()) options.graphemes.emplace(classes);
    for (const auto& [ending, first, last] : joins) options.joins.push_back({ending, first, last});
    new (self) ClusterBpe(std::move(tokens), merges.list, std::move(options));
}

}  // namespace

void bind_models(nb::module_& module) {
    using namespace nb::literals;
    module.attr("ID_BOUND") = 1u << Vocabulary::kIdBits;
    module.attr("MOST_MERGES") = MergeTable::kNoRank;

    nb::class_<Vocabulary>(module, "Vocabulary")
        .def("__init__", make_vocabulary)
        .def("find", id_of, "token"_a.none())
        .def("tokens", tokens_of)
        .def_prop_ro("longest", &Vocabulary::longest)
        .def_prop_ro("id_bound", &Vocabulary::id_bound);
    nb::class_<Merges>(module, "Merges")
        .def(nb::init<const Vocabulary&, std::span<const char>, string_view>())
        .def("has_repeats", &Merges::has_repeats)
        .def_ro("complete", &Merges::complete);

    nb::class_<Model>(module, "Model");
    nb::class_<Bpe, Model>(module, "Bpe")
        .def("__init__", make_bpe, "tokens"_a, "merges"_a, "dropout"_a, "unk_token"_a.none(),
             "prefix"_a, "suffix"_a, "fuse_unk"_a, "byte_fallback"_a, "ignore_merges"_a,
             "raw_bytes"_a, "spans_words"_a);
    nb::class_<ClusterBpe, Model>(module, "ClusterBpe").def("__init__", make_cluster_bpe);
    nb::class_<WordPiece, Model>(module, "WordPiece")
        .def(nb::init<Tokens, string_view, string_view, size_t>());
    nb::class_<WordLevel, Model>(module, "WordLevel").def(nb::init<Tokens, string_view>());
    nb::class_<Unigram, Model>(module, "Unigram")
        .def(nb::init<Tokens, std::vector<double>, double, u32, bool>());
}

}  // namespace lodestar::python
