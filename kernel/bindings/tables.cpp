// The tables in a tokenizer's file, and the merges that they imply.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "json_tables.hpp"
#include "last_merges.hpp"
#include "piece_lists.hpp"
#include "python.hpp"

namespace lodestar::python {
namespace {

using File = std::span<const char>;

nb::bytes bytes_of(const auto& values) {
    return nb::bytes(values.data(), values.size() * sizeof *values.data());
}

nb::object floats_of(const auto& values) {
    return list_of(values.size(), [&](size_t at) { return PyFloat_FromDouble(values[at]); });
}

// Where each of some separated texts begins, and where the last one ends.
nb::bytes text_bounds(File packed) {
    std::vector<u64> bounds{0};
    for (string_view left(packed.data(), packed.size()); !left.empty();)
        bounds.push_back(bounds.back() + take_separated(left).size() + 1);
    return bytes_of(bounds);
}

nb::object unpack_texts(File packed, size_t count) {
    string_view left(packed.data(), packed.size());
    return list_of(count, [&](size_t) { return new_string(take_separated(left)); });
}

nb::bytes pack_tokens(const Vocabulary& tokens, std::span<const u32> ids) {
    Bytes packed;
    for (const u32 id : ids) {
        if (!tokens.has(id)) throw nb::value_error("no token has this id");
        packed.append(tokens.token(id));
        packed.push(kSeparator);
    }
    return bytes_of(packed);
}

// The rest of the file, the vocabulary, its ids in the file's order, a Unigram's scores, the packed
// merges and their number; or None.
nb::object lift(File json, u32 max_id) {
    const std::optional<JsonTables> tables = lift_tables({json.data(), json.size()});
    if (!tables) return nb::none();
    std::optional<Vocabulary> vocabulary = vocabulary_of(view(tables->tokens), tables->ids, max_id);
    if (!vocabulary) return nb::none();
    return nb::make_tuple(bytes_of(tables->rest), std::move(*vocabulary), bytes_of(tables->ids),
                          floats_of(tables->scores), bytes_of(tables->merges), tables->merge_count);
}

// The vocabulary and its ids in the file's order; or None.
nb::object lift_ranks(File file, size_t most, u32 max_id) {
    const std::optional<RankedTokens> found = rank_lines({file.data(), file.size()}, most);
    if (!found) return nb::none();
    std::optional<Vocabulary> vocabulary = vocabulary_of(view(found->tokens), found->ranks, max_id);
    if (!vocabulary) return nb::none();
    return nb::make_tuple(std::move(*vocabulary), bytes_of(found->ranks));
}

nb::object lift_tekken(File json, size_t most) {
    const std::optional<RankedTokens> found = tekken_entries({json.data(), json.size()}, most);
    if (!found) return nb::none();
    return nb::make_tuple(bytes_of(found->tokens), found->start, found->end);
}

nb::tuple lift_pieces(File proto) {
    const TypedPieces found = leading_pieces({proto.data(), proto.size()});
    return nb::make_tuple(bytes_of(found.texts), bytes_of(found.scores), bytes_of(found.kinds),
                          found.end);
}

nb::object lift_texts(File array) {
    const std::optional<Bytes> texts = counted_texts({array.data(), array.size()});
    return texts ? nb::object(bytes_of(*texts)) : nb::none();
}

// Of as many of the separated tokens as there are ids.
std::optional<Vocabulary> distinct_vocabulary(File packed, std::span<const u32> ids, u32 max_id) {
    return vocabulary_of({packed.data(), packed.size()}, ids, max_id);
}

nb::tuple tuple_of(const LastMerges& merges) {
    return nb::make_tuple(bytes_of(merges.packed), bytes_of(merges.products), merges.tied,
                          merges.joins_tokens);
}

nb::tuple ranked_merges(const Vocabulary& tokens) {
    std::vector<double> ranks(tokens.id_bound());
    for (u32 id = 0; id < ranks.size(); ++id) ranks[id] = id;
    return tuple_of(last_merges(tokens, ranks));
}

nb::tuple scored_merges(const Vocabulary& tokens, std::span<const double> scores,
                        File is_joinable) {
    if (scores.size() != tokens.id_bound() || is_joinable.size() != scores.size())
        throw nb::value_error("each id needs a score and a flag");
    std::vector<double> ranks(scores.size());
    for (size_t id = 0; id < ranks.size(); ++id) ranks[id] = is_joinable[id] ? -scores[id] : kNever;
    return tuple_of(last_merges(tokens, ranks));
}

}  // namespace

void bind_tables(nb::module_& module) {
    module.def("lift_tables", lift);
    module.def("lift_ranks", lift_ranks);
    module.def("lift_tekken", lift_tekken);
    module.def("lift_pieces", lift_pieces);
    module.def("lift_texts", lift_texts);
    module.def("text_bounds", text_bounds);
    module.def("unpack_texts", unpack_texts);
    module.def("pack_tokens", pack_tokens);
    module.def("all_merges", [](const Vocabulary& tokens) { return bytes_of(all_merges(tokens)); });
    module.def("distinct_vocabulary", distinct_vocabulary);
    module.def("ranked_merges", ranked_merges);
    module.def("scored_merges", scored_merges);
}

}  // namespace lodestar::python
