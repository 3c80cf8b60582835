// A corpus under the MDL trainer. lodestar/train/description.py is its definition.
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
    void bar(Pair pair) { pairs_[index_of(pair)].barred = true; }
    Nats change(Pair pair) { return counts_.change(tally_of(index_of(pair))); }
    void merge(Pair pair);

private:
    // A token is written at its first position and, with this flag, at its last. All others have
    // the flag too.
    static constexpr u32 kTail = 1u << 31;
    static constexpr u32 kBetween = kNone;  // before and after each document
    static constexpr u32 kBlockBits = 6;

    // The pair that a merge breaks beside it, and the one that it makes there.
    struct Neighbour {
        u32 product = kNone, broken, made;
    };

    std::vector<u32> read(const WordSource& source, std::span<const string_view> documents,
                          const Pulse& pulse);
    void count_documents(bool pooled, const Pulse& pulse);
    void index_pairs(const Pulse& pulse);
    u32 document_at(u32 position) const;

    u32 index_of(Pair pair);
    u32 find_or_add(u32 left, u32 right);
    void make_room(size_t first_pair);
    void list(u32 pair, u32 position);
    template <class Visit>
    void for_each_occurrence(u32 pair, Visit visit);
    Tally& tally_of(u32 pair);
    void drop_old_tallies();
    void list_new_pairs(size_t first_pair, u32 merged_left);
    void replace(Neighbour& neighbour, Pair broken, Pair made, u32 position);

    u32 max_length_;
    Block<u32> text_;
    std::vector<u32> starts_, document_by_block_;
    std::vector<u32> alphabet_, lengths_;
    DocumentCounts counts_;
    std::vector<MdlPair> pairs_;
    PairMap<u32> indices_;  // one more than the index
    Block<u32> positions_;
    Shortlist shortlist_{pairs_, counts_};
    std::list<Tally> tallies_;

    // The working memory of one merge.
    std::vector<Neighbour> before_, after_;
    std::vector<u32> touched_;
    std::vector<Pair> made_;  // a pair's index, and a position
};

}  // namespace lodestar::train
