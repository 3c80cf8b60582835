// BPE that starts from grapheme clusters, as akuru-token's does.
#pragma once

#include <optional>

#include "graphemes.hpp"
#include "merge_table.hpp"
#include "model.hpp"

namespace lodestar {

// A cluster that ends in `ending` takes in the next, if that begins with a text from `first` to
// `last`. Both have the same length.
struct Join {
    std::string ending, first, last;
};

struct ClusterOptions {
    double dropout = 0;
    std::string unk_token;
    std::optional<Graphemes> graphemes;  // without them, each code point is a symbol
    std::vector<Join> joins;
    bool unk_fallback = true;
};

class ClusterBpe final : public Model {
public:
    ClusterBpe(std::shared_ptr<const Vocabulary> vocabulary, std::span<const Merge> merges,
               ClusterOptions options);

    void tokens(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const override;
    bool is_random() const override { return options_.dropout > 0; }

private:
    const char* symbol_end(const char* at, const char* end) const;
    void flush(Buffer<Token>& out, ModelScratch& scratch) const;

    ClusterOptions options_;
    MergeTable table_;
    u32 unknown_;
};

}  // namespace lodestar
