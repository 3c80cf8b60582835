// A hash set of words with their counts. Its methods are in word_table.cpp.
#pragma once

#include <array>
#include <string_view>

#include "train/support.hpp"

namespace lodestar::train {

// Words stored end to end as records (count, length, bytes), behind an open-addressed index.
class WordSet {
public:
    static constexpr size_t kHeader = 12;

    void add(std::string_view word, u64 hash, u64 count);
    void expect(u64 hash) const { prefetch(&slots_[hash & (slots_.size() - 1)]); }
    void clear();
    size_t size() const { return size_; }
    size_t memory_bytes() const { return records_.size() + slots_.size() * sizeof(u64); }

    template <class Visit>
    void each(Visit visit) const {
        for (size_t at = 0; at < records_.size();) {
            std::string_view word = word_at(at);
            visit(word, load<u64>(&records_[at]));
            at += kHeader + word.size();
        }
    }

private:
    std::string_view word_at(size_t at) const {
        return {records_.data() + at + kHeader, load<u32>(&records_[at + 8])};
    }
    void grow();

    Block<char> records_;
    std::vector<u64> slots_ = std::vector<u64>(16);  // record offset + 1, then low bits of the hash
    size_t size_ = 0;
};

}  // namespace lodestar::train
