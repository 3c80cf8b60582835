// A corpus under the MDL trainer. lodestar/train/mdl/description.py is its definition.
#pragma once

#include <list>

#include "train/mdl_shortlist.hpp"
#include "train/support.hpp"
#include "word_source.hpp"

namespace lodestar::train {

class Description {
public:
    using Pair = std::pair<u32, u32>;

    // `source` normalizes. With `pooled`, the counts are those of one document.
    Description(const WordSource& source, std::span<const string_view> documents, u32 max_length,
                bool pooled, const Pulse& pulse);
    Description(const Description&) = delete;

    // The code points, in order. They are the first tokens; each merge makes the next one.
    const std::vector<u32>& alphabet() const { return alphabet_; }
    const DocumentCounts& counts() const { return counts_; }

    std::vector<Pair> shortlist(size_t count);
    // These three take a pair of the last shortlist.
    void bar(Pair pair) { pairs_[index_of(pair)].barred = true; }
    Nats change(Pair pair) { return counts_.change(tally_of(index_of(pair))); }
    void merge(Pair pair);

private:
    // The text has a slot for each character. A token's first slot holds the index of the pair that
    // it forms with the next token; its other slots have kTail, and the last its length too.
    static constexpr u32 kTail = 1u << 31;
    // The index at a document's last token, and in the slot that parts two documents.
    static constexpr u32 kNoPair = 0;
    static constexpr u32 kBlockBits = 6;

    enum Side { kBefore, kAfter };

    std::vector<u32> read(const WordSource& source, std::span<const string_view> documents,
                          const Pulse& pulse);
    void count_documents(bool pooled, const Pulse& pulse);
    void index_pairs(const Pulse& pulse);
    void index_documents();
    u32 document_at(u32 position) const;

    u32 index_of(Pair pair) const;
    u32 add_pair(u32 left, u32 right);
    void make_room();
    void list(u32 pair, u32 position);
    template <class Visit>
    void for_each_occurrence(u32 pair, Visit visit);
    Tally& tally_of(u32 pair);
    void drop_old_tallies();
    u32 succeed(u32 broken, Side side, u32 position);

    u32 max_length_;
    Buffer<u32> text_;
    std::vector<u32> starts_, document_by_block_;
    std::vector<u32> alphabet_, lengths_;
    DocumentCounts counts_;
    Buffer<MdlPair> pairs_;
    Buffer<u32> positions_;
    Shortlist shortlist_{pairs_, counts_};
    std::vector<u32> offered_;
    std::list<Tally> tallies_;

    // The working memory of one merge.
    struct Place {
        u32 pair, position;
    };
    u32 first_new_ = 0;
    Buffer<u32> touched_;
    Buffer<Place> made_;
};

}  // namespace lodestar::train
