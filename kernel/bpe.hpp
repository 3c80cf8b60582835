// Byte-pair encoding.
#pragma once

#include <optional>

#include "byte_symbols.hpp"
#include "junctions.hpp"
#include "model.hpp"
#include "phrase_symbols.hpp"

namespace lodestar {

struct BpeOptions {
    double dropout = 0;
    std::optional<std::string> unk_token;
    std::string prefix, suffix;
    bool fuse_unk = false, byte_fallback = false, ignore_merges = false;
    // Pieces come as raw bytes, and the vocabulary spells them in ByteLevel's alphabet.
    // Never together with byte_fallback.
    bool raw_bytes = false;
    bool spans_words = false;  // Pieces hold many words, even if no merge shows it.
};

class Bpe final : public Model {
public:
    Bpe(std::shared_ptr<const Vocabulary> vocabulary, std::span<const Merge> merges,
        BpeOptions options);

    void ids(Texts pieces, Ids& out, size_t* sizes, ModelScratch& scratch) const override;
    void tokens(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const override;
    const Cutter* cutter() const override { return junctions_.get(); }
    bool is_random() const override { return options_.dropout > 0; }
    bool needs_whole_text() const override {
        return (options_.unk_token && unknown_ == kNone) || (options_.byte_fallback && has_affix());
    }
    bool takes_raw_bytes() const { return options_.raw_bytes; }

private:
    bool has_affix() const { return !options_.prefix.empty() || !options_.suffix.empty(); }
    bool never_needs_unknown(std::span<const Merge> merges) const;
    void prepare_for_phrases(std::span<const Merge> merges);
    void first_symbols(Texts pieces, size_t* sizes, ModelScratch& scratch) const;
    void prefer_whole(Texts pieces, size_t start, Ids& out, size_t* sizes,
                      ModelScratch& scratch) const;
    void tokens_from_ids(string_view piece, Buffer<Token>& out, ModelScratch& scratch) const;
    string_view spelling(string_view piece, ModelScratch& scratch) const;
    u32 whole_token(string_view piece, ModelScratch& scratch) const;
    void split_into_symbols(string_view spelled, ModelScratch& scratch) const;

    BpeOptions options_;
    MergeTable table_;
    u32 unknown_;
    std::array<u32, 256> byte_pieces_;
    CodeMap<u32> character_ids_{kNone};
    std::optional<ByteSymbols> byte_symbols_;
    std::unique_ptr<PhraseSymbols> phrase_symbols_;
    std::unique_ptr<JunctionCutter> junctions_;
};

}  // namespace lodestar
