// Distinct words and how often each occurs. The twin is in lodestar/train/counts.py.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "cutter.hpp"
#include "train/gatherer.hpp"
#include "word_source.hpp"

namespace lodestar::train {

// A word's place in its text, in the low two bits of a form: `unit << 2 | place`.
inline constexpr u32 kContinues = 1, kEnds = 2;

// Calls visit(form) for each unit of a word: each byte if `raw`, else each code point.
template <class Visit>
void each_form(std::string_view word, bool raw, Visit visit) {
    for (size_t at = 0; at < word.size();) {
        u32 place = at ? kContinues : 0, unit = static_cast<u8>(word[at++]);
        if (!raw && unit >= 0xC0) {
            int more = unit >= 0xF0 ? 3 : unit >= 0xE0 ? 2 : 1;
            for (unit &= 0x3F >> more; more-- && at < word.size();)
                unit = unit << 6 | (word[at++] & 0x3F);
        }
        visit(unit << 2 | place | (at == word.size() ? kEnds : 0));
    }
}

// How documents become words. With a cutter, what `first` gives is cut into chunks at safe places,
// and `rest` runs once for each distinct chunk rather than for each occurrence.
struct Cutting {
    const WordSource* first;
    const Cutter* cutter;
    const WordSource* rest;
};

// Each word lives in the one shard that owns its hash. A counting thread gathers chunks in a small
// set of its own, which it empties into the shards when full; `settle` empties them all.
// The order of words is arbitrary, and nothing that is computed from them may depend on it.
class WordTable {
public:
    static constexpr size_t kShards = 64;

    void count(const Cutting& cutting, std::span<const std::string_view> documents, size_t threads,
               const Pulse& pulse);
    void count_lines(const Cutting& cutting, std::string_view lines, size_t threads,
                     const Pulse& pulse);
    // Counts each word of `texts` as a document, as often as it occurs, and settles.
    void count_within(const Cutting& cutting, const WordTable& texts, size_t threads,
                      const Pulse& pulse);
    void settle(const Cutting& cutting, size_t threads);

    void add(std::string_view word, u64 count);
    void add_table(const WordTable& other, u64 floor, const Pulse& pulse);
    // Adds each count `times` over. What rounding leaves of one is carried to the next word.
    void add_dump(std::string_view dump, double times, const Pulse& pulse);
    std::string dump(const Pulse& pulse) const;

    size_t size() const;
    size_t memory_bytes() const;
    std::pair<u64, u64> totals() const;  // occurrences, and their bytes
    std::map<u32, u64> form_counts(bool raw, const Pulse& pulse) const;

    const WordSet& shard(size_t at) const { return shards_[at]; }
    void drop_shard(size_t at) { shards_[at] = WordSet(); }

    template <class Visit>
    void each(const Pulse& pulse, Visit visit) const {
        for (const WordSet& shard : shards_) {
            shard.each(visit);
            pulse();
        }
    }

private:
    void gather(const Cutting& cutting, std::span<const std::string_view> documents,
                Gatherer& chunks);
    void flush(const Cutting& cutting, Gatherer& chunks);
    void flush_all(const Cutting& cutting, size_t threads);

    std::array<WordSet, kShards> shards_;
    std::array<std::mutex, kShards> locks_;
    std::vector<Gatherer> gatherers_;
};

}  // namespace lodestar::train
