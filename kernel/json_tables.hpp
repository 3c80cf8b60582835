// Lifts the vocabulary and the merges out of a tokenizer.json, which are nearly all of its bytes.
//
// This is only a fast path. It takes the two tables when they are flawless and gives up on
// anything else; what is left of the file still goes through the strict reader in Python.
#pragma once

#include <optional>
#include <string>

#include "vocabulary.hpp"

namespace lodestar {

// A byte that UTF-8 never holds.
constexpr char kSeparator = '\xFF';

struct JsonTables {
    Bytes tokens;  // each followed by kSeparator
    Ids ids;
    Buffer<double> scores;  // where the vocabulary is a Unigram's list
    Bytes merges;           // the halves of the merges, each followed by kSeparator
    size_t merge_count = 0;
    std::string rest;  // the file with both tables empty
};

std::optional<JsonTables> lift_tables(string_view json);

// Of separated tokens. Nothing if a token or an id comes twice, or an id is too large.
std::optional<Vocabulary> vocabulary_of(string_view tokens, std::span<const u32> ids, u32 max_id);

// Removes the first of some separated texts, and returns it.
inline string_view take_separated(string_view& texts) {
    const string_view first = texts.substr(0, texts.find(kSeparator));
    texts.remove_prefix(std::min(first.size() + 1, texts.size()));
    return first;
}

}  // namespace lodestar
