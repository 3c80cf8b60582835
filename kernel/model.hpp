// What every model does: turn one piece of text into tokens.
#pragma once

#include <stdexcept>
#include <string>

#include "cutter.hpp"
#include "interrupt.hpp"
#include "merging.hpp"
#include "vocabulary.hpp"

namespace lodestar {

// `begin` and `end` count the piece's bytes.
struct Token {
    u32 id, begin, end;
};

// One thread's working memory for any model.
struct ModelScratch {
    Buffer<Token> tokens;
    Buffer<u32> symbols, bounds;
    Buffer<Row> rows;
    Buffer<double> scores;
    Bytes spelled, symbol_text;
    std::shared_ptr<struct PhraseScratch> phrases;  // made on first use, for one model
    u64 random_state = 0;
    Pulse pulse;

    // Merges the `rows` of `symbols`.
    void merge(const MergeTable& table, double dropout) {
        if (dropout <= 0) return merge_rows(table, symbols.begin(), rows, pulse);
        for (const Row row : rows)
            merge_by_queue(table, {symbols.begin() + row.begin, symbols.begin() + row.end},
                           {dropout, random_state}, pulse);
    }

    // Appends the merged symbols. `bounds` has where each symbol began, and where the last ended.
    void write_tokens(Buffer<Token>& out) const {
        for (size_t at = 0; at < symbols.size(); ++at) {
            if (symbols[at] != kNone) out.push({symbols[at], bounds[at], 0});
            out.back().end = bounds[at + 1];
        }
    }
};

class Model {
public:
    explicit Model(std::shared_ptr<const Vocabulary> vocabulary)
        : vocabulary_(std::move(vocabulary)) {}
    virtual ~Model() = default;

    // Appends the tokens of a piece, which is not empty.
    virtual void tokens(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const = 0;

    // Appends the ids of several pieces, and notes in `sizes` the size of `out` after each.
    virtual void ids(Texts pieces, Ids& out, size_t* sizes, ModelScratch& scratch) const {
        for (const string_view piece : pieces) {
            scratch.tokens.clear();
            tokens(piece, scratch.tokens, scratch);
            for (const Token& token : scratch.tokens) out.push(token.id);
            *sizes++ = out.size();
        }
    }

    // Where a piece can be cut into fragments that are encoded alone; null if nowhere.
    virtual const Cutter* cutter() const { return nullptr; }
    // True if a piece's tokens vary from call to call, so that they cannot be cached.
    virtual bool is_random() const { return false; }
    // False if no piece can make the model fail, or get offsets that depend on the text's length.
    virtual bool needs_whole_text() const { return true; }
    // The id, if any, whose token string is the text that it covers; unless the model wrote that
    // text as byte pieces, of which the id may be one.
    virtual u32 id_spelled_as_text() const { return kNone; }
    virtual bool writes_as_bytes(string_view) const { return false; }

    const Vocabulary& vocabulary() const { return *vocabulary_; }

protected:
    const std::shared_ptr<const Vocabulary>& shared_vocabulary() const { return vocabulary_; }

    static u32 require_unknown(u32 id) {
        if (id != kNone) return id;
        throw std::invalid_argument(
            "the text needs the unknown token, which is not in the model's vocabulary");
    }

private:
    std::shared_ptr<const Vocabulary> vocabulary_;
};

}  // namespace lodestar
