// Safe cuts inside a piece of BPE: between two characters that no merge joins.
#pragma once

#include <bitset>

#include "code_map.hpp"
#include "cutter.hpp"
#include "merge_table.hpp"
#include "utf8.hpp"
#include "vocabulary.hpp"

namespace lodestar {

// The pairs of characters that some merge joins. Two pairs may share a bit, which only loses a cut.
class Junctions {
public:
    void add(u32 left, u32 right) { bits_[bit_of(left, right)] = true; }
    bool joins(u32 left, u32 right) const { return bits_[bit_of(left, right)]; }

private:
    static constexpr int kBits = 19;

    static size_t bit_of(u32 left, u32 right) {
        return ((left * 0x9E3779B1u >> (32 - kBits)) + right) & ((1u << kBits) - 1);
    }

    std::bitset<size_t{1} << kBits> bits_;
};

// For a BPE over characters.
class JunctionCutter final : public Cutter {
public:
    // Characters outside `known` fuse or wait as unknowns, so no cut may touch one. It is null
    // when they all become byte pieces that never merge.
    JunctionCutter(const Vocabulary& vocabulary, std::span<const Merge> merges,
                   const CodeMap<u32>* known)
        : known_(known) {
        for (const Merge& merge : merges) {
            const string_view left = vocabulary.token(merge.left);
            const string_view right = vocabulary.token(merge.right);
            if (left.empty() || right.empty()) continue;
            junctions_.add(utf8::before(left.data() + left.size()), utf8::peek(right.data()));
        }
    }

    size_t scan(string_view text, u32 from, u32 to, u32* out) const override {
        return known_ ? scan<true>(text, from, to, out) : scan<false>(text, from, to, out);
    }

private:
    // Cuts are first noted as bits: a store whose place depends on a load holds up later loads.
    template <bool HasUnknowns>
    size_t scan(string_view text, u32 from, u32 to, u32* out) const {
        const char *at = utf8::start_of(text.data() + from - 1), *const end = text.data() + to;
        u32* const first = out;
        for (u32 left = utf8::next(at), right; at < end;) {
            const char *const block = at, *const stop = at + std::min<std::ptrdiff_t>(end - at, 64);
            u64 cuts = 0;
            for (; at < stop; left = right) {
                const auto bit = at - block;
                right = utf8::next(at);
                bool parts = !junctions_.joins(left, right);
                if constexpr (HasUnknowns)
                    parts &= std::max((*known_)[left], (*known_)[right]) != kNone;
                cuts |= u64{parts} << bit;
            }
            for (; cuts; cuts &= cuts - 1)
                *out++ = u32(block - text.data()) + u32(std::countr_zero(cuts));
        }
        return size_t(out - first);
    }

    Junctions junctions_;
    const CodeMap<u32>* known_;
};

}  // namespace lodestar
